"""Layer 3: learning policies, heuristics and costs."""
