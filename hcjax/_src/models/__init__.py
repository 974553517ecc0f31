"""Layer 2: the built-in Flax modules."""
