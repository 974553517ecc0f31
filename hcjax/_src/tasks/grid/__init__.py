"""Labelling the patches of images."""
