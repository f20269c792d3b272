"""The containers that recipes fill with blocks."""
