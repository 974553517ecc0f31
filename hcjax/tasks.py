"""The built-in tasks, with their inputs and losses."""

from hcjax._src.core.inputs import Graph, Grid
from hcjax._src.tasks.easy_first import easy_first_task as easy_first
from hcjax._src.tasks.graph import graph_task as graph
from hcjax._src.tasks.graph import make_graph
from hcjax._src.tasks.grid import grid_task as grid
from hcjax._src.tasks.losses import hamming, vowel_consonant
from hcjax._src.tasks.multilabel import exact_match, example_f1, intersection_over_union
from hcjax._src.tasks.multilabel import multilabel_task as multilabel
from hcjax._src.tasks.sequence import sequence_task as sequence

__all__ = [
    "Graph",
    "Grid",
    "easy_first",
    "exact_match",
    "example_f1",
    "graph",
    "grid",
    "hamming",
    "intersection_over_union",
    "make_graph",
    "multilabel",
    "sequence",
    "vowel_consonant",
]
