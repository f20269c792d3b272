"""Molecules as graphs. Workers start fast because nothing here imports torch."""
