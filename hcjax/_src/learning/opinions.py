"""The opinions that a cost weighs: scorers of whole outputs, and how they learn."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Protocol, runtime_checkable

import jax
import jax.numpy as jnp

from hcjax._src.core.closure import closure, identity
from hcjax._src.core.modules import Module, bind, init
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.task import Task
from hcjax._src.core.types import (
    NONE,
    Array,
    Encoded,
    Example,
    Gold,
    GoldOutput,
    Input,
    Output,
    Params,
    importance_of,
)
from hcjax._src.learning.policy import initial_policy, learn_policy
from hcjax._src.learning.rankers import Ranker, check_ranker, scorer_of
from hcjax._src.learning.surprise import followed_surprise
from hcjax._src.training import batches, picks
from hcjax._src.training.batches import Data
from hcjax._src.training.fit import fit
from hcjax._src.training.fresh import Draws, Fresh, is_fresh
from hcjax._src.training.learner import Learner


@runtime_checkable
class Opinion(Protocol):
    """Learns from labelled examples, with no search. It can be hashed."""

    def init(self, key: Array, x: Input, y: Output) -> Params:
        """Untrained parameters, shaped as `train` returns them."""

    def train(self, key: Array, data: Data, dev: Data) -> Params:
        """A dict of parameters. `dev`, if there is any, serves to stop early."""

    def scorers(self, params: Params) -> list[Scorer]:
        """What it says of an output. Each gets a weight."""


class Panel(Mapping[str, Opinion]):
    """Opinions by name, from a `Learner`, a `Scorer` or a function `f(x, y)` too."""

    def __init__(self, given: Mapping[str, Opinion | Ranker]) -> None:
        if not isinstance(given, Mapping):
            raise TypeError(f"opinions must be a dict by name, not {given!r:.60}")
        for name in given.keys() & {"policy", "heuristic", "cost", "verdict"}:
            raise ValueError(f"{name!r} is taken; give that opinion another name")
        self._own = {name: _opinion(each, name) for name, each in given.items()}

    def __getitem__(self, name: str) -> Opinion:
        return self._own[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._own)

    def __len__(self) -> int:
        return len(self._own)

    def __eq__(self, other: object) -> bool:  # the order is that of the weights
        return isinstance(other, Panel) and [*self.items()] == [*other.items()]

    def __hash__(self) -> int:
        return hash(tuple(self.items()))

    def init(self, key: Array, x: Input, y: Output) -> Params:
        """Each one's parameters, by its name."""
        return {name: each.init(key, x, y) for name, each in self.items()}

    def train(self, key: Array, data: Data | Fresh, dev: Data) -> Params:
        """The same, trained. Of fresh data they all take one draw."""
        keys = batches.keys(batches.generator(key), len(self))
        examples = Draws(key, data)() if self and is_fresh(data) else data
        pairs = zip(keys, self.items(), strict=True)
        return {  # a user's own expects arrays
            name: each.train(key, picks.copied(examples), dev)
            for key, (name, each) in pairs
        }

    def scorers(self, params: Params) -> list[Scorer]:
        """Those of them all, in order."""
        return [s for name, each in self.items() for s in each.scorers(params[name])]


def _opinion(given: Opinion | Ranker, name: str) -> Opinion:
    if isinstance(given, Opinion):
        return given
    check_ranker(given, f"the opinion {name}")
    return _Likelihood(given) if isinstance(given, Learner) else _Fixed(given)


@dataclasses.dataclass(frozen=True)
class OtherPolicy:
    """How unlikely a second policy finds an output, such as one that works backwards.

    It learns by plain imitation, and its task's reference leads it to each output.

    Attributes:
        task: its decoder.
        policy: its module, and how to train it.
        turn: maps an input to that of its task.
        turn_gold: `turn_gold(x, gold)` is the gold output of the turned input.
        as_gold: maps an output to the gold output that it would be right for.
    """

    task: Task
    policy: Learner
    turn: Callable[[Input], Input] = identity
    turn_gold: Callable[[Input, GoldOutput], GoldOutput] | None = None
    as_gold: Callable[[Output], GoldOutput] = identity

    def init(self, key: Array, x: Input, y: Output) -> Params:
        return initial_policy(key, self.task, self.turn(x), self.policy.module)

    def train(self, key: Array, data: Data, dev: Data) -> Params:
        turned = closure(_turned, turn=self.turn, turn_gold=self.turn_gold)
        data, dev = (e if e is None else batches.apply(turned, e) for e in (data, dev))
        return learn_policy(key, data, task=self.task, learner=self.policy, dev=dev)

    def scorers(self, params: Params) -> list[Scorer]:
        policy = bind(self.policy.module, params)
        return [
            Scorer(closure(_score, policy, of=self), closure(_encode, policy, of=self))
        ]


@dataclasses.dataclass(frozen=True)
class _Likelihood:
    """A module whose score is minus the log of a chance, fitted to the gold outputs."""

    learner: Learner

    def init(self, key: Array, x: Input, y: Output) -> Params:
        return _initial(key, x, y, self.learner.module)

    def train(self, key: Array, data: Data, dev: Data) -> Params:
        x, gold = batches.first(data)
        return fit(key, self.learner, self.init(key, x, _output(gold)), _of_gold, data)

    def scorers(self, params: Params) -> list[Scorer]:
        return [bind(self.learner.module, params)]


@dataclasses.dataclass(frozen=True)
class _Fixed:
    ranker: Ranker

    def init(self, key: Array, x: Input, y: Output) -> Params:
        return {}

    def train(self, key: Array, data: Data, dev: Data) -> Params:
        return {}

    def scorers(self, params: Params) -> list[Scorer]:
        return [scorer_of(self.ranker, None)]


def _turned(
    example: Example,
    *,
    turn: Callable[[Input], Input],
    turn_gold: Callable[[Input, GoldOutput], GoldOutput] | None,
) -> Example:
    x, gold = example
    return turn(x), gold if turn_gold is None else turn_gold(x, gold)


def _encode(policy: Scorer, x: Input, *, of: OtherPolicy) -> tuple[Input, Encoded]:
    return x, policy.encode(of.turn(x))


def _score(
    policy: Scorer, encoded: tuple[Input, Encoded], y: Output, *, of: OtherPolicy
) -> Array:
    x, own = encoded
    turned = _turned((x, of.as_gold(y)), turn=of.turn, turn_gold=of.turn_gold)
    return followed_surprise(of.task, policy, own, *turned)


@functools.partial(jax.jit, static_argnames="module")
def _initial(key: Array, x: Input, y: Output, module: Module) -> Params:
    return init(module, key, x, y)


def _of_gold(scorer: Scorer, key: Array, example: Example) -> Array:
    x, gold = example
    return importance_of(gold) * scorer.score(scorer.encode(x), _output(gold))


def _output(gold: GoldOutput) -> Output:
    """With -1 where a `Gold` has no weight, as it has none for a held-out variable."""
    if not isinstance(gold, Gold):
        return gold
    return jax.tree.map(lambda a: jnp.where(gold.weights > 0, a, NONE), gold.labels)
