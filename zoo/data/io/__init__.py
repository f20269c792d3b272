"""Downloads, pickles and tables."""
