"""The Flax modules of the built-in tasks."""

from hcjax._src.models.graph import GraphPolicy, GraphRanker
from hcjax._src.models.grid import GridPolicy, GridRanker
from hcjax._src.models.multilabel import MultilabelPolicy, MultilabelRanker
from hcjax._src.models.sequence import EasyFirstPolicy, SequencePolicy, SequenceRanker

__all__ = [
    "EasyFirstPolicy",
    "GraphPolicy",
    "GraphRanker",
    "GridPolicy",
    "GridRanker",
    "MultilabelPolicy",
    "MultilabelRanker",
    "SequencePolicy",
    "SequenceRanker",
]
