"""``h_i + sum of relu(h_j + e_ij)``. It repeats ``GINE.forward``, and has a kernel on the CPU."""
