"""Datasets, their splits, downloads, the cache and loaders."""
