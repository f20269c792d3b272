"""The papers' datasets."""
