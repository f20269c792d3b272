"""Recipe files, checked and turned into objects."""
