"""Users' own molecules and graphs."""
