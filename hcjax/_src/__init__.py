"""The implementation. Nothing under `_src` is public."""
