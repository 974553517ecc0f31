"""The settings of `--task=coreference`."""

from typing import Any

from hcjax._src.problem.families import Pretrained, Residual, Spanned, Worded


class CoreferenceSettings(Residual, Pretrained, Spanned, Worded):
    _OPINIONS = "reversed,network"

    task = "coreference"
    find_spans = True
    dropout = 0.3
    margin = 0.5
    l2 = 0.0

    def usual(self) -> dict[str, Any]:
        return super().usual() | {"steps": 16, "width": 32, "units": 256}


SETTINGS = CoreferenceSettings
