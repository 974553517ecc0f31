"""Training and using any problem's model."""
