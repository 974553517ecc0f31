"""Layer 2: search over complete outputs. It knows no task and no Flax."""
