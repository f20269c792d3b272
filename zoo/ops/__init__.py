"""Tensors in, tensors out. An op has one reference, and at most one kernel for each device."""
