"""The settings of `--task=entity_relation`."""

from typing import Any

from hcjax._src.problem.families import Lexical, Residual, Spanned
from hcjax._src.problem.options import option


class ExtractionSettings(Residual, Lexical, Spanned):
    task = "entity_relation"
    policy_algorithm = "dagger"
    learning_rate = 0.1
    dropout = 0.3

    miss_cost: float = option(
        2.0, "What a missed relation costs, when a wrong one costs 1.", least=0.01
    )

    @property
    def _OPINIONS(self) -> str:  # type: ignore[override]
        return "network" if self.find_spans and self.pretrained else "rankers"

    def usual(self) -> dict[str, Any]:
        return super().usual() | {"steps": 3, "width": 8}


SETTINGS = ExtractionSettings
