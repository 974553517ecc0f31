"""Speed beside other tools. Run each on a quiet machine, with `python -m`."""
