"""From a task to a trained predictor: a policy, then a heuristic, then a cost."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hcjax._src.core.closure import closure, constant, identity
from hcjax._src.core.constraints import constrain
from hcjax._src.core.meshes import auto_sharded
from hcjax._src.core.mixture import empty_mixture
from hcjax._src.core.modules import bind, init, oracle
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import Space, take
from hcjax._src.core.task import Task
from hcjax._src.core.types import Array, Example, GoldOutput, Input, Output, Params
from hcjax._src.learning.algorithms import Algorithm
from hcjax._src.learning.cost import learn_cost, learn_single
from hcjax._src.learning.diagnosis import Diagnosis, diagnose
from hcjax._src.learning.folds import Folds, Split, split_examples
from hcjax._src.learning.heuristic import learn_heuristic
from hcjax._src.learning.policy import initial_policy, learn_policy
from hcjax._src.learning.rankers import Ranker, check_ranker, scorer_of
from hcjax._src.learning.searches import Fold
from hcjax._src.search.n_best import Ranking, n_best
from hcjax._src.search.search import search
from hcjax._src.search.strategies import Strategy, greedy
from hcjax._src.spaces.lds import lds
from hcjax._src.training import batches
from hcjax._src.training.fresh import Draws, Fresh, is_fresh
from hcjax._src.training.learner import Learner, check_learner

ROLES = ("HC", "HH", "CC", "HL", "LC", "LL")
_RECURRENT, _GREEDY = Algorithm(), greedy(8)
_Accept = Callable[[Input, Output], Array] | None


class Anytime(NamedTuple):
    """The course of a search.

    Attributes:
        outputs: `1 + S` stacked: the answer at the start, and after each step.
        costs, losses: `[1 + S]`, of those.
        expanded: S stacked: the output that each step expanded first.
    """

    outputs: Output
    costs: Array
    losses: Array
    expanded: Output


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """Everything about a predictor but its parameters.

    With a heuristic and a cost it is HC-Search, with a cost alone C-Search, and with
    neither the policy: greedy, or with the algorithm's `beam_width`.

    Attributes:
        task: the decoder and its loss.
        policy: the policy, and how to train it.
        algorithm: what trains the policy; see `hcjax.algorithm`.
        heuristic: the ranker H, and how to train it; or a fixed one, which is a
            `Scorer` or a function `f(x, y)`.
        cost: the ranker C, in the same forms.
        space: maps the task and the policy to a space.
        strategy: the search, with its time bound.
        folds: rankers learn from policies and heuristics that were trained on the other
            folds, and so err as they will on new data. 1 turns that off.
        split: deals the data into folds; see `split_variables` for one large example.
        stack: adds the policy's opinion to an input before the search, so that rankers
            can start from what it knows; see `with_prior`.
        dagger_rounds: for the ranker that guides the search.
        relaxed: whether it is enough for C to rank one of the best outputs first.
        oracle_heuristic: trains C on searches guided by the true loss, for LC-Search.
    """

    task: Task
    policy: Learner
    algorithm: Algorithm = _RECURRENT
    heuristic: Ranker | None = None
    cost: Ranker | None = None
    space: Callable[[Task, Scorer], Space] = lds
    strategy: Strategy = _GREEDY
    folds: int = 3
    split: Split = split_examples
    stack: Callable[[Task, Scorer, Input], Input] | None = None
    dagger_rounds: int = 0
    relaxed: bool = True
    oracle_heuristic: bool = False

    def __post_init__(self) -> None:
        check_learner(self.policy, "policy")
        for name, ranker in self._rankers().items():
            check_ranker(ranker, name)
        if self.heuristic is not None and self.cost is None:
            raise ValueError("a heuristic needs a cost to pick among its outputs")
        if self.heuristic is None and self.strategy.shortlist is not None:
            raise ValueError("a shortlist needs a heuristic to pick it")
        if self.folds < 1:
            raise ValueError(f"folds must be 1 or more, not {self.folds}")

    def init(self, key: Array, x: Input) -> Params:
        """Untrained parameters, shaped as `train` returns them."""
        params = {"policy": initial_policy(key, self.task, x, self.policy.module)}
        y, x = self._decode(params, x), self._stacked(params["policy"], x)
        if self.algorithm.update == "mixture":
            params["policy"] = empty_mixture(params["policy"], self.algorithm.rounds)
        for name, ranker in self._rankers().items():
            if isinstance(ranker, Learner):
                params[name] = init(ranker.module, key, x, y)
        return params

    def train(
        self, key: Array, data: batches.Data | Fresh, dev: batches.Data = None
    ) -> Params:
        """Returns the parameters, by the names "policy", "heuristic" and "cost".

        A fixed ranker has none.

        Args:
            key: a random key.
            data: `(x, gold)` with a leading axis over examples, or a list of such
                buckets if they come in several shapes. Or a generator of such data
                sets, or a function from a key to one: then each epoch of the policy
                and each fold draws a new one, and no policy is trained for a fold.
            dev: development data, which stops the policy and the cost early.
        """
        policy_key, fold_key, heuristic_key, cost_key = batches.keys(
            batches.generator(key), 4
        )

        def train_policy(data: batches.Data | Fresh) -> Params:
            settings: Any = {"learner": self.policy, "algorithm": self.algorithm}
            return learn_policy(policy_key, data, task=self.task, dev=dev, **settings)

        if not any(isinstance(each, Learner) for each in self._rankers().values()):
            return {"policy": train_policy(data)}

        parts = self._deal(fold_key, data)
        params = {"policy": train_policy(data)}
        folds = [
            self._fold(train_policy(rest) if rest else params["policy"], part)
            for rest, part in parts
        ]
        searches: Any = {"loss": self.task.loss, "strategy": self.strategy}
        imitation = {**searches, "dagger_rounds": self.dagger_rounds}

        def train_heuristic(some: Sequence[Fold]) -> Params:
            learner = self.heuristic
            assert isinstance(learner, Learner)
            return learn_heuristic(heuristic_key, some, learner=learner, **imitation)

        def guide(some: Sequence[Fold]) -> Scorer:
            own = params.get("heuristic")
            if own is not None and len(some) < len(folds):
                own = train_heuristic(some)
            return scorer_of(self._rankers()["heuristic"], own)

        if isinstance(self.heuristic, Learner):
            params["heuristic"] = train_heuristic(folds)
        if isinstance(self.cost, Learner) and self.heuristic is None:
            params["cost"] = learn_single(
                cost_key, folds, learner=self.cost, relaxed=self.relaxed, **imitation
            )
        elif isinstance(self.cost, Learner):
            params["cost"] = learn_cost(
                cost_key,
                folds,
                heuristic=None if self.oracle_heuristic else guide,
                learner=self.cost,
                relaxed=self.relaxed,
                dev=[] if dev is None else [self._fold(params["policy"], dev)],
                **searches,
            )
        return params

    @functools.partial(jax.jit, static_argnames="accept")
    @auto_sharded
    def predict(
        self,
        params: Params,
        x: Input,
        allowed: Array | None = None,
        accept: _Accept = None,
    ) -> Output:
        """The output for one input. It is compiled, and `jax.vmap` gives a batch.

        Args:
            params: from `train`.
            x: the input.
            allowed: `[T, A]` booleans, the actions of each variable; see `constrain`.
            accept: whether an output may be the answer; see `search`. If none is, this
                gives the initial one, and `n_best` infinite costs.
        """
        recipe = self._within(x, allowed)
        if self.cost is None and accept is None:
            return recipe._decode(params, x)
        x = recipe._stacked(params["policy"], x)
        return search(x, **recipe._search(params, "HC", None), accept=accept).output

    @functools.partial(jax.jit, static_argnames=("size", "accept"))
    @auto_sharded
    def n_best(
        self,
        params: Params,
        x: Input,
        size: int,
        allowed: Array | None = None,
        accept: _Accept = None,
    ) -> Ranking:
        """As `predict`, with up to `size` outputs that `accept` takes; see `n_best`."""
        recipe = self._within(x, allowed)
        x = recipe._stacked(params["policy"], x)
        return n_best(x, size, **recipe._search(params, "HC", None), accept=accept)

    @functools.partial(jax.jit, static_argnames="roles")
    @auto_sharded
    def diagnose(
        self, params: Params, example: Example, roles: str = "HC"
    ) -> Diagnosis:
        """Predicts one example `(x, gold)`, and takes its loss apart.

        Args:
            params: from `train`.
            example: the input and the gold output.
            roles: what guides and what selects, of H, C and the true loss L: one of
                "HC", "HH", "CC", "HL", "LC" and "LL" (HC-Search §4.6 and §5).
        """
        x, gold = example
        y = self._decode(params, x)  # a space need not start from it
        loss = self.task.loss(x, y, gold)
        if self.cost is None and roles == "HC":
            return Diagnosis(y, y, loss, loss, loss, 0 * loss)
        settings = self._search(params, roles, gold)
        x = self._stacked(params["policy"], x)
        found = diagnose(x, gold, loss=self.task.loss, **settings)
        return found._replace(initial=y, policy_loss=loss)

    @functools.partial(jax.jit, static_argnames="roles")
    @auto_sharded
    def anytime(self, params: Params, example: Example, roles: str = "HC") -> Anytime:
        """Predicts one example `(x, gold)`, and keeps the course of its search."""
        x, gold = self._stacked(params["policy"], example[0]), example[1]
        found = search(
            x,
            **self._search(params, roles, gold),
            record=lambda step: (step.output, step.cost, take(step.expanded, 0)),
        )
        outputs, costs = jax.tree.map(
            lambda first, rest: jnp.concatenate([first[None], rest]),
            (found.initial, found.initial_cost),
            found.records[:2],
        )
        losses = jax.vmap(lambda y: self.task.loss(x, y, gold))(outputs)
        return Anytime(outputs, costs, losses, found.records[2])

    def evaluate(
        self, params: Params, data: batches.Data, roles: str = "HC"
    ) -> dict[str, float]:
        """The mean `loss`, `policy_loss`, `generation_loss` and `selection_loss`."""
        results = batches.apply(
            closure(Recipe._losses, self, params, roles=roles), data
        )
        means = [float(np.mean(np.asarray(a))) for a in batches.concatenate(results)]
        return dict(zip(Diagnosis._fields[2:], means, strict=True))

    def _losses(
        self, params: Params, example: Example, roles: str
    ) -> tuple[Array, ...]:
        return self.diagnose(params, example, roles)[2:]

    def _rankers(self) -> dict[str, Ranker]:
        both = {"heuristic": self.heuristic, "cost": self.cost}
        return {name: ranker for name, ranker in both.items() if ranker is not None}

    def _deal(self, key: Array, data: batches.Data | Fresh) -> Folds:
        """Fresh examples need no cross-fitting, as the policy never sees them."""
        if is_fresh(data):
            draw = Draws(key, data)
            return [([], draw()) for _ in range(self.folds)]
        return self.split(key, data, self.folds)

    def _within(self, x: Input, allowed: Array | None) -> "Recipe":
        if allowed is None:
            return self
        return dataclasses.replace(self, task=constrain(self.task, x, allowed))

    def _decode(self, params: Params, x: Input) -> Output:
        policy = bind(self.policy.module, params["policy"])
        return self.algorithm.decode(self.task, policy, x)

    def _stacked(self, policy: Params, x: Input) -> Input:
        if self.stack is None:
            return x
        return self.stack(self.task, bind(self.policy.module, policy), x)

    def _fold(self, policy: Params, data: batches.Data) -> Fold:
        """The search of examples that the policy has not seen."""
        if self.stack is not None:
            inputs, golds = zip(*batches.buckets(data), strict=True)
            stacked = batches.apply(
                closure(Recipe._stacked, self, policy), list(inputs)
            )
            data = list(zip(stacked, golds, strict=True))
        return Fold(data, self._space(policy))

    def _space(self, policy: Params) -> Space:
        return self.space(self.task, bind(self.policy.module, policy))

    def _search(self, params: Params, roles: str, gold: GoldOutput) -> dict[str, Any]:
        if roles == "HC" and self.cost is None and self.algorithm.beam_width > 1:
            # A policy alone ranks its own beam.
            space, cost = (
                self.algorithm.beam_space,
                Scorer(constant(0.0), weigh=identity),
            )
            own = dataclasses.replace(self, space=space, cost=cost, strategy=greedy(1))
            return own._search(params, roles, gold)
        scorers = {"L": oracle(self.task.loss, gold)}
        if self.cost is not None:
            scorers["H"] = scorers["C"] = scorer_of(self.cost, params.get("cost"))
        if self.heuristic is not None:
            scorers["H"] = scorer_of(self.heuristic, params.get("heuristic"))
        if roles == "HC" and self.cost is None:
            raise ValueError(
                "a policy alone has one output; this needs a cost or a beam"
            )
        if roles not in ROLES or not set(roles) <= set(scorers):
            usable = [choice for choice in ROLES if set(choice) <= set(scorers)]
            raise ValueError(f"roles must be one of {usable} here, not {roles!r}")
        return {
            "space": self._space(params["policy"]),
            "heuristic": scorers[roles[0]],
            "cost": scorers[roles[1]],
            "strategy": self.strategy,
        }
