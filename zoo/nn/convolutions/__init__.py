"""Convolutions: the local half of a GraphGPS layer."""
