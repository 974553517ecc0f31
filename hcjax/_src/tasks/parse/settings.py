"""The settings of `--task=parse`."""

from typing import Any

from hcjax._src.problem.families import (
    Encoded,
    Residual,
    encoder_option,
)
from hcjax._src.problem.settings import names_where


class ParseSettings(Residual, Encoded):
    task = "parse"
    policy_algorithm = "aggrevate"
    dropout = 0.25

    encoder: str = encoder_option("policy", "bilstm", default="bilstm")

    def usual(self) -> dict[str, Any]:
        return super().usual() | {"steps": 3, "width": 8}

    def idle(self) -> set[str]:
        return super().idle() | names_where({"hidden dropout": not self.encoders})


SETTINGS = ParseSettings
