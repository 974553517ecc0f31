"""Layer 5: from files to a trained predictor and back."""
