"""Attentions: GRIT's among pairs, the dot product, and GrokFormer's linear one."""
