"""The settings of `--task=multilabel`."""

from typing import Any

from hcjax._src.problem.families import (
    Labelling,
    Ordered,
    Tabular,
    Tuned,
    Worded,
)
from hcjax._src.problem.options import option


class SetSettings(Tuned, Labelling, Ordered, Tabular, Worded):
    task = "multilabel"
    hidden = 256
    space = "flipbit"
    order = 1
    stack = "alone"
    cost_loss = "risk"
    margin = 0.1
    learning_rate = 0.05
    dropout = 0.3
    patience = 0

    labels: str | None = option(
        None,
        "The label columns: names or patterns parted by commas, N for the first N, -N"
        " for the last N, or Mulan's XML file.",
        when="read",
    )
    loss: str | None = option(
        "example_f1",
        "What training minimises.",
        *("hamming", "example_f1", "intersection_over_union", "exact_match"),
    )

    def usual(self) -> dict[str, Any]:
        return super().usual() | {"steps": 10, "width": 16}


SETTINGS = SetSettings
