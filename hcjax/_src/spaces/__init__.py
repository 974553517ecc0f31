"""Layer 2: spaces of complete outputs."""
