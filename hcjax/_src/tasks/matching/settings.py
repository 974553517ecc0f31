"""The settings of `--task=matching`."""

from typing import Any

from hcjax._src.problem.families import (
    Residual,
)


class MatchingSettings(Residual):
    task = "matching"
    policy_algorithm = "dagger"
    hidden = 32
    learning_rate = 0.05

    def usual(self) -> dict[str, Any]:
        return super().usual() | {"steps": 4, "width": 8, "units": 32}

    def idle(self) -> set[str]:
        return super().idle() | {"dropout"}


SETTINGS = MatchingSettings
