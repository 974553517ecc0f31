"""From a task to a trained predictor: a policy, then a heuristic, then a cost."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hcjax._src.core.closure import closure, constant, identity
from hcjax._src.core.constraints import constrain
from hcjax._src.core.meshes import auto_sharded
from hcjax._src.core.mixture import empty_mixture
from hcjax._src.core.modules import bind, init, oracle
from hcjax._src.core.scorer import Scorer, encoded_once
from hcjax._src.core.space import Space, take
from hcjax._src.core.task import Task
from hcjax._src.core.types import Array, Example, GoldOutput, Input, Output, Params
from hcjax._src.core.weighted import weighted
from hcjax._src.learning import stages
from hcjax._src.learning.algorithms import Algorithm
from hcjax._src.learning.chances import Chances, policy_chances
from hcjax._src.learning.diagnosis import Diagnosis, diagnose
from hcjax._src.learning.folds import Split, split_examples
from hcjax._src.learning.opinions import Opinion, Panel
from hcjax._src.learning.policy import initial_policy
from hcjax._src.learning.rankers import Ranker, check_ranker, scorer_of
from hcjax._src.learning.reasons import Reasons, reasons
from hcjax._src.learning.surprise import own_surprise
from hcjax._src.learning.verdict import ALWAYS, unweighed
from hcjax._src.learning.weighing import Trial, leads, weigh
from hcjax._src.search.n_best import Ranking, n_best
from hcjax._src.search.search import Incumbent, search
from hcjax._src.search.strategies import Strategy, greedy
from hcjax._src.spaces.lds import lds
from hcjax._src.spaces.steered import steered_space
from hcjax._src.training import batches
from hcjax._src.training.fresh import Fresh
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
        opinions: scorers of whole outputs, by name: functions `f(x, y)`, an
            `OtherPolicy`, or a `Learner` whose score is minus a log chance. C is then a
            weighted sum of those, of the policy's own and of any `cost`, and so is H
            unless there is a `heuristic`. Held-out data sets the weights, and where
            search may overrule the policy. `{}` asks for that check alone.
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
    opinions: Mapping[str, Opinion | Ranker] | None = None

    def __post_init__(self) -> None:
        check_learner(self.policy, "policy")
        for name, ranker in self._rankers().items():
            check_ranker(ranker, name)
        if self.heuristic is not None and not self._searches:
            raise ValueError("a heuristic needs a cost to pick among its outputs")
        if self.heuristic is None and self.strategy.shortlist is not None:
            raise ValueError("a shortlist needs a heuristic to pick it")
        if self.folds < 1:
            raise ValueError(f"folds must be 1 or more, not {self.folds}")
        if self.opinions is not None:
            object.__setattr__(self, "opinions", Panel(self.opinions))

    def init(self, key: Array, x: Input) -> Params:
        """Untrained parameters, shaped as `train` returns them."""
        params = {"policy": initial_policy(key, self.task, x, self.policy.module)}
        y, stacked = self._decode(params, x), stages.stacked(self, params["policy"], x)
        if self.algorithm.update == "mixture":
            params["policy"] = empty_mixture(params["policy"], self.algorithm.rounds)
        for name, ranker in self._rankers().items():
            if isinstance(ranker, Learner):
                params[name] = init(ranker.module, key, stacked, y)
        if isinstance(self.opinions, Panel):
            params |= self.opinions.init(key, x, y)
            params["verdict"] = unweighed(1 + len(self._others(params)))
        return params

    def train(
        self, key: Array, data: batches.Data | Fresh, dev: batches.Data = None
    ) -> Params:
        """Returns the parameters, by the names "policy", "heuristic" and "cost".

        A fixed ranker has none. Any opinions have theirs by their own names, and
        "verdict" holds their weights.

        Args:
            key: a random key.
            data: `(x, gold)` with a leading axis over examples, or a list of such
                buckets if they come in several shapes. Or a generator of such data
                sets, or a function from a key to one: then each epoch of the policy
                and each fold draws a new one, and no policy is trained for a fold.
            dev: development data, which stops the policy and the cost early, and
                weighs the opinions. Without it, slices of `data` are held out in turn
                to weigh them.
        """
        if self.opinions is None:
            return stages.modules(self, key, data, dev)
        params, trials = stages.with_trials(self, key, data, dev)
        held_out = [(own, closure(Recipe._trial, self, each)) for each, own in trials]
        start = unweighed(1 + len(self._others(params)))
        return params | {"verdict": weigh(held_out, self.task.loss, start)}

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
        if not (self._searches or self._owes(x)) and accept is None:
            return self._within(x, allowed)._decode(params, x)
        return search(**self._search(params, x, allowed=allowed), accept=accept).output

    def glance(self, params: Params, x: Input) -> Incumbent:
        """The first half of `predict` under opinions: the policy's output and a budget.

        Under `jax.vmap` a batch takes as many steps as its greatest budget, so it pays
        to group the inputs by theirs for `improve`.
        """
        return self._glance(params, bind(self.policy.module, params["policy"]), x)[0]

    def improve(self, params: Params, x: Input, incumbent: Incumbent) -> Output:
        """The second half."""
        settings: Any = self._search(params, x) | {"incumbent": incumbent}
        return search(**settings).output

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
        settings = self._search(params, x, allowed=allowed)
        return n_best(size=size, **settings, accept=accept)

    @jax.jit
    @auto_sharded
    def chances(
        self, params: Params, x: Input, allowed: Array | None = None
    ) -> Chances:
        """The greedy policy's output, and how likely it finds each entry."""
        policy = bind(self.policy.module, params["policy"])
        return policy_chances(self._within(x, allowed).task, policy, x)

    @jax.jit
    @auto_sharded
    def explain(self, params: Params, x: Input) -> Reasons:
        """As `predict`, with what each opinion had for it, against the policy's."""
        settings, opinions, _ = self._arranged(params, x, "HC", None, None)
        if not isinstance(self.opinions, Panel):
            return reasons(settings, ["rankers"], [settings["cost"]], jnp.ones(1))
        names = ["policy", *["rankers"] * (self.cost is not None)]
        names += [n for n, o in self.opinions.items() for _ in o.scorers(params[n])]
        return reasons(settings, names, opinions, self._weights(params, x))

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
        if not (self._searches or self._owes(x)) and roles == "HC":
            return Diagnosis(y, y, loss, loss, loss, 0 * loss)
        settings = self._search(params, x, roles, gold)
        found = diagnose(gold=gold, loss=self.task.loss, **settings)
        return found._replace(initial=y, policy_loss=loss)

    @functools.partial(jax.jit, static_argnames="roles")
    @auto_sharded
    def anytime(self, params: Params, example: Example, roles: str = "HC") -> Anytime:
        """Predicts one example `(x, gold)`, and keeps the course of its search."""
        x, gold = example
        found = search(
            **self._search(params, x, roles, gold),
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

    @property
    def _searches(self) -> bool:
        return self.cost is not None or self.opinions is not None

    def _owes(self, x: Input) -> bool:
        """Whether outputs must hold something, whose place only search finds."""
        owed, init = self.task.owed, self.task.init
        if owed is None:
            return False
        return len(jax.eval_shape(lambda x: owed(x, init(x)), x).actions) > 0

    def _weights(self, params: Params, x: Input) -> Array:
        """Where a constraint alone calls for search, the policy alone judges."""
        weights, doubt = params["verdict"]["weights"], params["verdict"]["doubt"]
        if not self._owes(x):
            return weights
        return jnp.where(doubt > 0, weights, unweighed(len(weights))["weights"])

    def _rankers(self) -> dict[str, Ranker]:
        both = {"heuristic": self.heuristic, "cost": self.cost}
        return {name: ranker for name, ranker in both.items() if ranker is not None}

    def _trial(self, params: Params, weights: Array, x: Input) -> Trial:
        """A search that has all its steps, whatever the policy's leads."""
        params = params | {"verdict": {"weights": weights, "doubt": ALWAYS}}
        return self._arranged(params, x, "HC", None, None)

    def _within(self, x: Input, allowed: Array | None) -> "Recipe":
        if allowed is None:
            return self
        return dataclasses.replace(self, task=constrain(self.task, x, allowed))

    def _decode(self, params: Params, x: Input) -> Output:
        policy = bind(self.policy.module, params["policy"])
        return self.algorithm.decode(self.task, policy, x)

    def _glance(
        self, params: Params, policy: Scorer, x: Input
    ) -> tuple[Incumbent, Array]:
        y, ahead = leads(self.task, policy, x := jax.tree.map(jnp.asarray, x))
        if self.algorithm.beam_width > 1:
            y = self.algorithm.decode(self.task, policy, x)
        doubts = (ahead < params["verdict"]["doubt"]).sum()
        if self._owes(x):
            doubts = jnp.full_like(doubts, self.strategy.steps)
        return Incumbent(y, jnp.minimum(doubts, self.strategy.steps)), ahead

    def _others(self, params: Params) -> list[Scorer]:
        """The opinions beside the policy's."""
        assert isinstance(self.opinions, Panel)
        own = [] if self.cost is None else [scorer_of(self.cost, params.get("cost"))]
        return [*own, *self.opinions.scorers(params)]

    def _search(
        self,
        params: Params,
        x: Input,
        roles: str = "HC",
        gold: GoldOutput = None,
        allowed: Array | None = None,
    ) -> dict[str, Any]:
        return self._arranged(params, x, roles, gold, allowed).settings

    def _arranged(
        self,
        params: Params,
        x: Input,
        roles: str,
        gold: GoldOutput,
        allowed: Array | None,
    ) -> Trial:
        if roles == "HC" and not self._searches:
            if self.algorithm.beam_width == 1 and not self._owes(x):
                raise ValueError(
                    "a policy alone has one output; this needs a cost or a beam"
                )
            # A policy alone ranks its own beam.
            cost = Scorer(constant(0.0), weigh=identity)
            beam = self.space if self._owes(x) else self.algorithm.beam_space
            own = dataclasses.replace(self, space=beam, cost=cost, strategy=greedy(1))
            return own._arranged(params, x, roles, gold, allowed)

        within, x = self._within(x, allowed), jax.tree.map(jnp.asarray, x)
        policy = encoded_once(bind(self.policy.module, params["policy"]), x)
        stacked = x if self.stack is None else self.stack(within.task, policy, x)
        space = self.space(within.task, policy)
        if space.guided is None and self._owes(x):
            space = steered_space(within.task, policy)
        scorers, opinions, incumbent, ahead = {}, [], None, None
        if self.opinions is not None:
            every = own_surprise(self.task, policy, space, x), *self._others(params)
            opinions = [encoded_once(each, stacked) for each in every]
            scorers["C"] = weighted(opinions, self._weights(params, x))
            incumbent, ahead = within._glance(params, policy, x)
        elif self.cost is not None:
            scorers["C"] = scorer_of(self.cost, params.get("cost"))
        if self.heuristic is not None:
            scorers["H"] = scorer_of(self.heuristic, params.get("heuristic"))
        elif scorers:
            scorers["H"] = scorers["C"]
        scorers["L"] = oracle(self.task.loss, gold)
        if roles not in ROLES or not set(roles) <= set(scorers):
            usable = [choice for choice in ROLES if set(choice) <= set(scorers)]
            raise ValueError(f"roles must be one of {usable} here, not {roles!r}")
        settings = {
            "x": stacked,
            "space": space,
            "heuristic": scorers[roles[0]],
            "cost": scorers[roles[1]],
            "strategy": self.strategy,
            "incumbent": incumbent if roles == "HC" else None,
        }
        return Trial(settings, opinions, ahead)
