"""Pickles of `Tagger` from version 0.1 look for it in `pipeline.tagger`."""

import sys

from hcjax._src.run import tagger

sys.modules[f"{__name__}.tagger"] = tagger
