"""Layer 2: scorers made from functions, modules and losses."""
