"""Settings that name a user's files, whose folders a model file must not hold."""

import pathlib
from typing import Any

from hcjax._src.pretrained import folders
from hcjax._src.problem.settings import Settings
from hcjax._src.run import problems

_PATHS = ("pretrained", "vectors", "gazetteer", "outputs")


def without_folders(settings: Settings) -> dict[str, Any]:
    """All the settings by name. A user's task may need its paths, and keeps them."""
    values = dict(vars(settings))
    for name in _PATHS if settings.task in problems.BUILT_IN else ():
        if text := values.get(name):
            path = pathlib.Path(text)
            # From elsewhere, a relative folder would pass for a name on the Hub.
            short = path.name if path.is_dir() else folders.shortened(text)
            values[name] = short or text
    return values
