"""The part of GatedGCN that works on edges. It repeats ``GatedGCN.forward``, and has a kernel on the CPU."""

from zoo.ops.gated_convolution.cpu import gated_convolution, group_edges

__all__ = ["gated_convolution", "group_edges"]
