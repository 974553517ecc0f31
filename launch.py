"""Launches an experiment from a checkout. It is the `hcjax` command."""

import sys

from hcjax._src.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
