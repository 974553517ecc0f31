"""The Flax modules of the built-in tasks."""

from hcjax._src.models.encoders import BiLstm, Convolution, MessagePassing, Mlp
from hcjax._src.models.entity_relation import EntityRelationPolicy, EntityRelationRanker
from hcjax._src.models.graph import GraphPolicy, GraphRanker
from hcjax._src.models.grid import GridPolicy, GridRanker
from hcjax._src.models.matching import MatchingPolicy, MatchingRanker
from hcjax._src.models.multilabel import MultilabelPolicy, MultilabelRanker
from hcjax._src.models.parse import BiLstmParserPolicy, ParserPolicy, TreeRanker
from hcjax._src.models.sequence import EasyFirstPolicy, SequencePolicy, SequenceRanker
from hcjax._src.models.transduce import (
    BiLstmTransducerPolicy,
    TransducerPolicy,
    TransducerRanker,
)
from hcjax._src.models.whole import WholeRanker

__all__ = [
    "BiLstm",
    "BiLstmParserPolicy",
    "BiLstmTransducerPolicy",
    "Convolution",
    "EasyFirstPolicy",
    "EntityRelationPolicy",
    "EntityRelationRanker",
    "GraphPolicy",
    "GraphRanker",
    "GridPolicy",
    "GridRanker",
    "MatchingPolicy",
    "MatchingRanker",
    "MessagePassing",
    "Mlp",
    "MultilabelPolicy",
    "MultilabelRanker",
    "ParserPolicy",
    "SequencePolicy",
    "SequenceRanker",
    "TransducerPolicy",
    "TransducerRanker",
    "TreeRanker",
    "WholeRanker",
]
