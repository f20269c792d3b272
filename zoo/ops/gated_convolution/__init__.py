"""The part of GatedGCN that works on edges. It repeats ``GatedGCN.forward``, and has a kernel on the CPU."""
