"""The opinion of a second policy, which labels a sequence from its end."""

import dataclasses

import jax

from hcjax._src.core.modules import Module, bind
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.task import Task
from hcjax._src.core.types import Gold, Params, Tokens
from hcjax._src.learning.opinions import OtherPolicy
from hcjax._src.learning.surprise import chain_surprise


def backwards(task: Task, policy: Module) -> OtherPolicy:
    """From a task that has `chain`, so that all the successors are scored at once."""
    return _Backwards(task, policy, _turn, _turn_gold)


@dataclasses.dataclass(frozen=True)
class _Backwards(OtherPolicy):
    def scorers(self, params: Params) -> list[Scorer]:
        policy = bind(self.policy.module, params)
        return [chain_surprise(self.task, policy, backwards=True)]


def _turn(x: Tokens) -> Tokens:
    return jax.tree.map(lambda array: array[::-1], x)


def _turn_gold(x: Tokens, gold: Gold) -> Gold:
    return gold._replace(labels=gold.labels[::-1], weights=gold.weights[::-1])
