"""The contract that joins a task to files, flags and metrics."""
