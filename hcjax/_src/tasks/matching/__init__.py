"""Bipartite matching and word alignment."""
