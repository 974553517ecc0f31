"""Each built-in task, joined to its files, modules and figures."""
