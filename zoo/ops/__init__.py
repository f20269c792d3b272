"""Tensors in, tensors out. An op is a folder, with its dispatch and at most one kernel for each device."""
