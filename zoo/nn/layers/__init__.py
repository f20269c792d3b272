"""Layers: attentions, convolutions and filters with their residuals, norms and feed-forward networks."""
