"""Layer 1: the contracts that every other layer meets through."""
