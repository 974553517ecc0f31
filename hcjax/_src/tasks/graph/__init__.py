"""Labelling the nodes of graphs."""
