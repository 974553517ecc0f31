"""The settings of `--task=parse`."""

from typing import Any

from hcjax._src.problem.families import (
    Encoded,
    Residual,
    encoder_option,
)


class ParseSettings(Residual, Encoded):
    _OPINIONS = "network"

    task = "parse"
    policy_algorithm = "aggrevate"
    dropout = 0.25

    encoder: str = encoder_option("policy", "bilstm", default="bilstm")

    def usual(self) -> dict[str, Any]:
        usual = super().usual()
        return usual | {"steps": 3, "width": 8 if self.ranks(usual) else 4}

    def idle(self) -> set[str]:
        idle, sizes = super().idle(), {"hidden", "dropout"}
        if self.searches and "network" in self.opinion_names(self.usual()):
            return idle - {"layers", "neural_l2"}
        return idle if self.encoders else idle | sizes


SETTINGS = ParseSettings
