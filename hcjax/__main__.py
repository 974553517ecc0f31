"""`python -m hcjax` is the `hcjax` command."""

import sys

from hcjax._src.cli.main import main

sys.exit(main())
