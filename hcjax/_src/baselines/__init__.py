"""Layer 4: the methods that the papers compare against."""
