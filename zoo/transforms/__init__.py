"""Graph transforms: positional encodings, spectral metrics and the pruner."""
