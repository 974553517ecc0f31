"""From data to a `Predictor`, by a list of stages."""

import dataclasses
import functools
import logging
from typing import Any, NamedTuple

import jax
import numpy as np
import xxhash

from hcjax._src import migrations
from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Array, Params
from hcjax._src.io.examples import Examples
from hcjax._src.learning.checks import check_task
from hcjax._src.learning.recipe import Recipe
from hcjax._src.learning.trained import Trained
from hcjax._src.pretrained import tunable
from hcjax._src.problem import state
from hcjax._src.problem.arrays import arrays
from hcjax._src.problem.embedding import EmbeddingProblem
from hcjax._src.problem.format import check_usable, expect
from hcjax._src.problem.named import Splits
from hcjax._src.problem.problem import Problem, replace
from hcjax._src.problem.settings import HOLDOUT, LEAST_DEV, Settings
from hcjax._src.run import choosing, problems, tuning, warm_start
from hcjax._src.run.assembly import Report, Workload, assemble, parts_of
from hcjax._src.run.predictor import Predictor
from hcjax._src.run.problems import Named
from hcjax._src.run.record import Record
from hcjax._src.training import batches, hosts
from hcjax._src.training.checkpoints import Checkpoints
from hcjax._src.training.learner import Learner


def hold_out(data: Examples, s: Settings, needed: bool = False) -> tuple[Any, Any]:
    """Parts the training data into what trains, and any that is for development.

    If that is `needed`, it is 50 examples or more, or else a fifth.
    """
    size = round((HOLDOUT if s.holdout is None else s.holdout) * len(data))
    if needed or s.needs_dev:
        return part(data, max(size, min(LEAST_DEV, -(-len(data) // 5))), s.seed)
    if size < s.least_dev or not s.patience:
        return data, None
    return part(data, size, s.seed)


def part(data: Examples, size: int, seed: int) -> tuple[Examples, Examples]:
    """The rest of the data, and `size` parts of it chosen at random."""
    if size >= len(data):
        raise InputError(f"{data.path}: too little to hold any out; give --dev")
    held = np.random.default_rng(seed).permutation(len(data)) < size
    parts = data.select(~held), data.select(held)
    for each in parts if data.outputs is not None else ():
        each.check_labelled()
    return parts


def _for_trials(data: Examples, dev: Examples | None, seed: int) -> tuple[Any, Any]:
    """Enough held out to tell two models apart, and little enough to train on often."""
    size = min(-(-len(data) // 5), choosing.MOST_TRIED // 2)
    if dev is None or len(dev) < size:
        data, dev = part(data, size, seed + 1)
    if len(data) > choosing.MOST_TRIED:
        data = part(data, choosing.MOST_TRIED, seed)[1]
    return data, dev


def _enough(problem: Problem, dev: Examples) -> Examples:
    most = problem.most_held_out or len(dev)
    return part(dev, most, problem.settings.seed)[1] if len(dev) > most else dev


def made(problem: Problem, instead: str) -> Splits:
    """What a problem makes, if it does; or else other data is needed `instead`."""
    if (parts := problem.make()) is None:
        raise InputError(f"{instead} is needed, since this task makes no data")
    three = isinstance(parts, tuple | list) and len(parts) == 3 and parts[0] is not None
    wanted = "training, development and test Examples, or None for the last two"
    holds = three and all(each is None or isinstance(each, Examples) for each in parts)
    expect(holds, problem, "make", wanted, parts)
    return Splits(*parts)


def reader(
    settings: Settings, task: Named | None = None, model: Predictor | None = None
) -> Problem:
    """The problem that reads the training data: a fresh one, or a warm start's."""
    if model is None:
        return problems.find(task or settings.task)(settings)
    return replace(model.problem, settings=settings)


def fitted(reader: Problem, data: Examples) -> Problem:
    """The problem of some training data. It raises now what saving would later."""
    problem = replace(reader)
    if not problem.fitted:
        problem.fit(data)
    else:
        problem.extend(data)
        if isinstance(problem, EmbeddingProblem) and problem.stage.encoder:
            encoder = problem.stage.encoder.without_path(problem.settings.pretrained)
            problem = problem.with_encoder(encoder, tuned=False)
    problem.fitted = True
    before, after = vars(reader.settings), vars(problem.settings)
    problem._settled = [n for n in after if before[n] is None and after[n] is not None]
    state.saved(problem)
    return problem


def untrained(settings: Settings, task: Named | None = None) -> Predictor:
    """The model of a problem that needs no training."""
    problem = fitted(reader(settings, task), Examples([]))
    return Predictor(problem, Trained({"policy": problem.parts().pretrained}))


@dataclasses.dataclass(frozen=True)
class Training:
    """What each stage takes and gives: a problem, its arrays, and what was learned.

    Attributes:
        problem: from `fitted`.
        source: the training and development data, as they were read.
        data, dev: buckets of `(x, gold)`.
        units: the labelled units of `data`.
        initial: parameters to start from, by role.
        params: once the recipe is trained.
    """

    problem: Problem
    source: tuple[Examples, Examples | None]
    data: list[Any]
    dev: list[Any] | None
    units: int
    initial: Params = None
    params: Trained | None = None

    @classmethod
    def of(
        cls,
        problem: Problem,
        data: Examples,
        dev: Examples | None = None,
        model: Predictor | None = None,
    ) -> "Training":
        """Makes the features. `dev` stops early and weighs; `model` is a warm start."""
        s, own, held_out = problem.settings, arrays(problem, data, "train"), None
        weighs = s.searches and assemble(problem).opinions is not None
        if dev and (s.patience or weighs or s.picks_method):
            held_out = arrays(problem, _enough(problem, dev), "train").examples
        initial = model and warm_start.grown(model, problem, own.inputs)
        return cls(problem, (data, dev), own.examples, held_out, own.units, initial)

    @functools.cached_property
    def digest(self) -> str:
        """Of all that training starts from, by which a checkpoint knows its run."""
        pretrained = getattr(self.problem.settings, "pretrained", None)
        saved = migrations.as_digested(state.saved(self.problem), pretrained)
        digest = xxhash.xxh3_64(repr(jax.tree.leaves(saved)).encode())
        known = tunable.without_pending((self.initial, self.data, self.dev))
        for array in jax.tree.leaves(known):
            digest.update(np.ascontiguousarray(array).ravel().data)
        return digest.hexdigest()

    @property
    def workload(self) -> Workload:
        return Workload(batches.count(self.data), self.units)

    def recipe(
        self, report: Report | None = None, checkpoints: Checkpoints | None = None
    ) -> Recipe:
        """The recipe, with batches and epochs that suit this much data."""
        return assemble(self.problem, self.workload, report, checkpoints, self.initial)

    def remade(self, problem: Problem, initial: Params) -> "Training":
        """With the arrays of a problem that a stage has changed."""
        return dataclasses.replace(Training.of(problem, *self.source), initial=initial)

    def train(
        self, report: Report | None = None, checkpoints: Checkpoints | None = None
    ) -> Predictor:
        """Runs the stages; or if the effort is thorough, many trainings."""
        if self.problem.settings.effort == "thorough":
            return self._thoroughly(report, checkpoints)
        keys = batches.keys(np.random.default_rng(self.problem.settings.seed), 2)
        training, run = self, _Run(keys[0], keys[1], report, checkpoints)
        for stage in _STAGES:
            training = stage(training, run)
        assert training.params is not None
        record = Record.of(training.problem, training.workload, self.digest)
        return Predictor(training.problem, training.params, training=record)

    def _thoroughly(
        self, report: Report | None, checkpoints: Checkpoints | None
    ) -> Predictor:
        """Trials choose on a split of their own. The winner then trains as usual."""
        if self.initial is not None:
            raise InputError("a warm start keeps its model: --effort can't be thorough")
        problem, (data, dev) = self.problem, self.source

        def train(s: Settings, data: Examples, dev: Examples | None) -> choosing.Trial:
            own = fitted(type(problem)(s), data)
            model = Training.of(own, data, dev).train(report, checkpoints)
            held = model.arrays(_enough(own, dev), "evaluate").examples if dev else []
            return model, hosts.divide(held)

        asked = problem.settings.changed(**dict.fromkeys(problem._settled))
        chooser = choosing.Chooser(
            asked, lambda s: train(s, *_for_trials(data, dev, s.seed)), len(data)
        )
        settings = chooser.before_training([*parts_of(problem).opinions])
        if dev is None:  # the winner may hold out what the first settings didn't
            data, dev = hold_out(data, settings)
        model = chooser.budget(*train(settings, data, dev))
        record = dataclasses.replace(
            model.training, chosen=chooser.chosen, digest=self.digest
        )
        return dataclasses.replace(model, training=record)


class _Run(NamedTuple):
    """What the stages share: a key for the recipe, one for the others, and outputs."""

    recipe_key: Array
    key: Array
    report: Report | None
    checkpoints: Checkpoints | None

    def learner(self, name: str, *args: Any, **kwargs: Any) -> Learner:
        kwargs["report"] = self.report and functools.partial(self.report, name)
        kwargs.setdefault("checkpoints", self.checkpoints)
        return Learner(*args, **kwargs)


def _tune_encoder(training: Training, run: _Run) -> Training:
    """Trains it with the policy. All then goes on from that policy, as if frozen."""
    problem, initial = training.problem, training.initial or {}
    if not (isinstance(problem, EmbeddingProblem) and problem.tunes):
        return training
    data = training.source[0], training.data, training.units
    tuned, policy = tuning.tune(
        run.key, problem, *data, initial.get("policy"), run.learner
    )
    return training.remade(tuned, initial | {"policy": policy})


def _train_first(training: Training, run: _Run) -> Training:
    problem = training.problem.train_first(run.key, training.source[0], run.learner)
    if problem is training.problem:
        return training
    return training.remade(problem, training.initial)


def _check_task(training: Training, run: _Run) -> Training:
    """A user's task that breaks its contract would train, and search wrongly."""
    if training.problem.settings.task not in problems.BUILT_IN:
        task = training.recipe().task
        try:
            check_task(task, *batches.first(training.data), runs=1)
        except ValueError as error:
            raise InputError(f"the task breaks its contract: {error}") from error
    return training


def _choose_settings(training: Training, run: _Run) -> Training:
    recipe = training.recipe(run.report, run.checkpoints)
    problem = training.problem.tuned(run.key, recipe, hosts.divide(training.data))
    return dataclasses.replace(training, problem=problem)


def _train_recipe(training: Training, run: _Run) -> Training:
    """The policy, the scorers, and the check of search."""
    recipe = training.recipe(run.report, run.checkpoints)
    data, dev = hosts.divide([training.data, training.dev])
    if training.source[0].draw is not None:
        data = functools.partial(_drawn, training)
    params = recipe.train(run.recipe_key, data, dev)
    if params.verdict is not None:
        logging.getLogger("hcjax").info("%s", params.verdict.summary())
    return dataclasses.replace(training, params=params)


def _drawn(training: Training, key: Array) -> list[Any]:
    problem, draw = training.problem, training.source[0].draw
    assert draw is not None
    if training.initial:  # or a warm start would meet its model's examples again
        key = jax.random.fold_in(key, int(training.digest[:7], 16))
    data = draw(batches.generator(key))
    expect(isinstance(data, Examples), problem, "make's draw", "hcjax.Examples", data)
    check_usable(problem, data)
    return hosts.divide(arrays(problem, data, "train").examples)


def _pick_method(training: Training, run: _Run) -> Training:
    """Under a budget, the one of least held-out loss. Ties go to the earlier."""
    problem, dev = training.problem, hosts.divide(training.dev or [])
    if not problem.settings.picks_method or not dev:
        return training
    assert training.params is not None
    found = {}
    for method in problem.settings.methods:
        own = replace(problem, settings=problem.settings.changed(search_method=method))
        own._settled = [*problem._settled, "search_method"]
        recipe = assemble(own)
        params = recipe.checked(training.params, dev)
        loss = recipe.evaluate(params, dev)["loss"]
        found[method] = loss, dataclasses.replace(training, problem=own, params=params)
    best = min(found, key=lambda method: found[method][0])
    losses = ", ".join(f"{method} {loss:.4g}" for method, (loss, _) in found.items())
    text = "under this budget the held-out loss is: %s. So --search_method=%s"
    logging.getLogger("hcjax").info(text, losses, best)
    return found[best][1]


def _train_last(training: Training, run: _Run) -> Training:
    data, dev = training.source
    dev = dev and _enough(training.problem, dev)
    problem = training.problem.train_last(data, dev, run.learner)
    return dataclasses.replace(training, problem=problem)


_STAGES = (
    _tune_encoder,
    _train_first,
    _check_task,
    _choose_settings,
    _train_recipe,
    _pick_method,
    _train_last,
)


def train(
    settings: Settings,
    data: Examples,
    dev: Examples | None = None,
    report: Report | None = None,
) -> Predictor:
    """Trains afresh on labelled data. `dev` serves to stop early."""
    return Training.of(fitted(reader(settings), data), data, dev).train(report)
