"""The formats of sequence files."""
