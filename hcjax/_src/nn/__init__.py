"""The Flax layers and encoders that tasks share."""
