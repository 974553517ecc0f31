"""Where a model errs, and which part of it to improve."""
