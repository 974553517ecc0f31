"""Layer 2: the built-in tasks and their losses."""
