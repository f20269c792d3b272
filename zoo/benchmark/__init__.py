"""Timings beside the authors' way of computing each model."""
