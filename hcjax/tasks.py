"""The built-in tasks, with their inputs and losses."""

from hcjax._src.core.inputs import Graph, Grid
from hcjax._src.core.losses import hamming
from hcjax._src.tasks.coreference.task import Discourse
from hcjax._src.tasks.coreference.task import coreference_task as coreference
from hcjax._src.tasks.entity_relation.task import Mentions
from hcjax._src.tasks.entity_relation.task import (
    entity_relation_task as entity_relation,
)
from hcjax._src.tasks.graph.task import graph_task as graph
from hcjax._src.tasks.graph.task import make_graph
from hcjax._src.tasks.grid.task import grid_task as grid
from hcjax._src.tasks.matching.task import Pairs
from hcjax._src.tasks.matching.task import matching_task as matching
from hcjax._src.tasks.multilabel.task import (
    exact_match,
    example_f1,
    intersection_over_union,
)
from hcjax._src.tasks.multilabel.task import multilabel_task as multilabel
from hcjax._src.tasks.parse.task import Sentence, Tree
from hcjax._src.tasks.parse.task import parse_task as parse
from hcjax._src.tasks.sequence.easy_first import easy_first_task as easy_first
from hcjax._src.tasks.sequence.task import sequence_task as sequence
from hcjax._src.tasks.transduce.task import String
from hcjax._src.tasks.transduce.task import transduce_task as transduce

__all__ = [
    "Discourse",
    "Graph",
    "Grid",
    "Mentions",
    "Pairs",
    "Sentence",
    "String",
    "Tree",
    "coreference",
    "easy_first",
    "entity_relation",
    "exact_match",
    "example_f1",
    "graph",
    "grid",
    "hamming",
    "intersection_over_union",
    "make_graph",
    "matching",
    "multilabel",
    "parse",
    "sequence",
    "transduce",
]
