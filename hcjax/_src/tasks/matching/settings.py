"""The settings of `--task=matching`."""

from typing import Any

from hcjax._src.problem.families import (
    Pretrained,
    Residual,
)
from hcjax._src.problem.options import option


class MatchingSettings(Residual, Pretrained):
    task = "matching"
    policy_algorithm = "dagger"
    hidden = 32
    learning_rate = 0.05

    links_from: int | None = option(
        None,
        "The number that links give a first word. By default 0, or as in training.",
        least=0,
        most=1,
        when="read",
    )

    def usual(self) -> dict[str, Any]:
        return super().usual() | {"steps": 4, "width": 8, "units": 32}

    def idle(self) -> set[str]:
        return super().idle() | {"dropout"}


SETTINGS = MatchingSettings
