"""Any task on Python values or on files, by scikit-learn's conventions."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.io import files, lists
from hcjax._src.problem.options import names
from hcjax._src.problem.settings import Settings, warn_of_idle
from hcjax._src.run import (
    annotation,
    answers,
    explanation,
    problems,
    storage,
    training,
    warm_start,
)
from hcjax._src.run.answers import Listed
from hcjax._src.run.explanation import Explanation
from hcjax._src.run.given import Given
from hcjax._src.run.params import Params, not_fitted_error, plain
from hcjax._src.run.predictor import Predictor
from hcjax._src.run.problems import Named

_Pairs = Iterable[tuple[Any, Any]]
_Accept = Callable[[Any], object] | None


class Confidence(NamedTuple):
    """An output, the chance that all of it is right, and that each position is."""

    labels: Any
    output: float
    positions: list[float]


class Estimator(Params):
    """Fits, predicts, scores, saves and loads a model of any task.

    `X` holds the inputs and `y` their outputs, in the forms that the manual's
    api.md lists for each task. Or `X` is the path of a file, and there is no `y`.

    Args:
        task: the name of a built-in one, or a `Problem`'s class, or `FILE.py:Name`.
        calibrate: `fit` holds data out, and calibrates `confidence` on it.
        warm_start: `fit` goes on from the present model.
        **settings: the task's flags of `hcjax train`, by name. Those of the search,
            such as `steps` and `beam_width`, may be changed after `fit`.
    """

    _OWN: ClassVar = {"task": "sequence", "calibrate": False, "warm_start": False}
    _at_fit: dict[str, Any]  # the settings then
    _latest: tuple[dict[str, Any], Predictor]  # the changes since, and their model
    _warm = False

    def __init__(
        self,
        task: Named = "sequence",
        *,
        calibrate: bool = False,
        warm_start: bool = False,
        **settings: Any,
    ) -> None:
        self.task, self.calibrate, self.warm_start = task, calibrate, warm_start
        self._given = settings
        self._check_names(settings)

    def fit(
        self,
        X: Any = None,
        y: Any = None,
        X_dev: Any = None,
        y_dev: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Trains, and with no `X` on the data that the problem makes."""
        old = vars(self).get("_model") if self.warm_start else None
        reader = training.reader(settings := self._to_train(old), self.task, old)
        if X_dev is None and y_dev is not None:
            raise InputError("X_dev and y_dev go together")
        if X is None and y is None and sample_weight is None:
            data, dev, _ = training.made(reader, "X")
        else:
            data, dev = Given.of(reader, X, y, True).weighted(sample_weight), None
        if dev is None and X_dev is None:
            data, dev = training.hold_out(data, settings, self.calibrate)
        problem = training.fitted(reader, data)
        problem.check(data, "train")
        if X_dev is not None:
            dev = Given.of(problem, X_dev, y_dev, True).checked()
        model = training.Training.of(problem, data, dev, old).train()
        return self._keep(answers.calibrated(model, dev) if self.calibrate else model)

    def warm_up(self, X: Any = None) -> Self:
        """Compiles now, so that no later `predict` does, whatever its size or batch.

        So too for `annotate`, and for `confidence` if the model is calibrated.

        Args:
            X: inputs of all the sizes that will come. They are needed only where the
                task has no bounds of its own; see the manual's serving.md.
        """
        model = self._fitted()
        dummies = model.problem.dummy_inputs()
        if X is not None:
            data = Given.of(model.problem, X, None, False).checked()
            each = np.arange(0 if dummies else len(data))  # alone, it may pad less
            dummies += [data, *(data.select(each == i) for i in each)]
        if not dummies:
            raise InputError(
                f"inputs of --task={model.problem.settings.task} may have any size, so"
                " warm_up needs some, of all the sizes that will come"
            )
        answers.warm_up(model.served, dummies)
        self._warm = True
        return self

    def predict(
        self,
        X: Any,
        *,
        allowed: Any = None,
        forbid: _Pairs = (),
        accept: _Accept = None,
    ) -> Any:
        """The output of each input.

        Args:
            X: the inputs.
            allowed: for each example and position a label, a set of them, or None.
            forbid: pairs of labels that may not be adjacent. None is either end.
            accept: whether an output may be the answer. It is asked about the 100
                best, and if it takes none, that input gets None.
        """
        given, found = self._answer(X, allowed, forbid, accept)
        if found.lists is None:
            return given.spread(given.values(found.predictions), list)
        return given.spread([y[0].labels if y else None for y in found.lists], list)

    def n_best(
        self,
        X: Any,
        n: int,
        *,
        allowed: Any = None,
        forbid: _Pairs = (),
        accept: _Accept = None,
    ) -> list[list[Listed]]:
        """Up to `n` distinct `(labels, cost)` for each input; see `predict`."""
        if n < 1:
            raise InputError(f"n must be 1 or more, not {n}")
        given, found = self._answer(X, allowed, forbid, accept, size=n)
        return given.spread(found.lists, lambda: [Listed([], 0.0)])

    def confidence(
        self, X: Any, *, allowed: Any = None, forbid: _Pairs = ()
    ) -> list[Confidence]:
        """Each input's prediction, and how sure it is."""
        given, found = self._sure(X, allowed, forbid)
        outputs = given.values(found.predictions)
        pairs = zip(outputs, found.confidence(self._fitted().calibration), strict=True)
        sure = [Confidence(y, *chances) for y, chances in pairs]
        return given.spread(sure, lambda: Confidence([], 1.0, []))

    def explain(self, X: Any) -> list[Explanation]:
        """Each input's prediction, the policy's, and which opinions overruled that."""
        model = self._serving()
        given = Given.of(model.problem, X, None, False)
        _, found = explanation.explain(model, given.checked(), given.values)
        return given.spread(found, lambda: Explanation([], [], {}))

    def annotate(
        self, texts: Iterable[str], language: str = "en", *, confidence: bool = False
    ) -> list[Any]:
        """For each plain text, a dict of what is in it, by offsets of characters.

        With `confidence`, each span that a tagger finds has its own.
        """
        own = [] if isinstance(texts, str) else list(texts)
        if isinstance(texts, str) or not all(isinstance(text, str) for text in own):
            raise InputError("texts must be a list of strings")
        if confidence:
            self._check_confidence()
        return annotation.annotate(self._serving(), own, language, confidence)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The task's main figure from 0 to 1, or else minus the mean loss."""
        model = self._fitted()
        given = Given.of(model.problem, X, y, True)
        assessed = model.assess(given.checked(), "HC")
        tallies = model.problem.tally(assessed.arrays.data, assessed.predictions)
        if tallies is None:
            tallies = [np.array([[-loss, 1]]) for loss in assessed.losses()]
        own = [1] * len(tallies)
        if sample_weight is not None:
            own = given.own("sample_weight", sample_weight)
        weights = lists.weights(own, [*map(len, tallies)])
        parts, wholes = weights @ np.concatenate(tallies, dtype=float)
        return float(parts / wholes) if wholes else 1.0

    def evaluate(self, X: Any, y: Any = None) -> dict[str, float]:
        """All the figures that `hcjax evaluate --json` prints."""
        model = self._fitted()
        return model.evaluate(Given.of(model.problem, X, y, True).checked())

    def save(self, path: files.Path) -> None:
        """Writes a model file, which the command line reads too."""
        storage.save(self._fitted(), path)

    @classmethod
    def load(cls, path: files.Path, task: Named | None = None) -> Self:
        """Reads a model from `save` or `hcjax train`. Give your own `task` again."""
        model = storage.load(path, task)
        return cls(task or model.problem.settings.task)._adopt(model)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        state = {n: v for n, v in vars(self).items() if n not in ("_latest", "_warm")}
        if model := state.get("_model"):
            settings, state["_model"] = model.problem.settings, storage.to_dict(model)
            reading = {name: vars(settings)[name] for name in names(settings, "read")}
            state["_model"]["settings"] |= reading
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if saved := state.get("_model"):
            self._keep(storage.from_dict("the pickle", saved, self.task))
            self._at_fit |= state.get("_at_fit", {})

    def _answer(
        self, X: Any, allowed: Any, forbid: _Pairs, accept: _Accept, **wanted: Any
    ) -> tuple[Given, answers.Answers]:
        model = self._serving()
        given = Given.of(model.problem, X, None, False)
        rules = given.constraints(allowed, forbid, accept)
        found = answers.answer(
            model, given.checked(), rules, values=given.values, **wanted
        )
        return given, answers.reviewed(found)

    def _sure(
        self, X: Any, allowed: Any, forbid: _Pairs
    ) -> tuple[Given, answers.Answers]:
        self._check_confidence()
        return self._answer(X, allowed, forbid, None, margins=True)

    def _check_confidence(self) -> None:
        if not answers.has_confidence(self._fitted()):
            raise InputError("confidence needs this model fitted with calibrate=True")

    def _serving(self) -> Predictor:
        """After `warm_up`, the model keeps to steady shapes."""
        return self._fitted().served if self._warm else self._fitted()

    def _to_train(self, old: Predictor | None) -> Settings:
        """A warm start reads files as it did, but for what was changed since."""
        usual = old.problem.settings if old else problems.settings_of(self.task)
        if old is None:
            settings = usual.changed(**self._settings())
        elif problems.find(self.task) is not type(old.problem):
            raise InputError(f"a warm start keeps its task, which is {usual.task}")
        else:
            settings = warm_start.settings_of(old, self._changes(names(usual)))
        warn_of_idle(settings, usual)
        return settings

    def _adopt(self, model: Predictor) -> Self:
        own = model.problem.settings
        settings = vars(own) | model.training.reopened(own)
        self._given = {name: settings[name] for name in self._defaults()}
        self.calibrate = model.calibration is not None
        return self._keep(model)

    def _keep(self, model: Predictor) -> Self:
        self._model, self._at_fit, self._latest = model, self._settings(), ({}, model)
        vars(self).pop("_warm", None)
        labels = model.problem.label_names
        self.classes_ = [*map(int if model.problem.integers else str, labels)]
        return self

    def _changes(self, among: list[str]) -> dict[str, Any]:
        """The settings that are not what they were in `fit`."""
        pairs = ((n, plain(vars(self)[n])) for n in among if n in vars(self))
        return {n: v for n, v in pairs if n in self._at_fit and v != self._at_fit[n]}

    def _fitted(self) -> Predictor:
        """The model under today's search. It is kept, and so is its compiled code."""
        if not self.__sklearn_is_fitted__():
            if problems.find(self.task).needs_training(self._settings()):
                cause = "is not fitted yet; call fit or load"
                raise not_fitted_error()(f"this {type(self).__name__} {cause}")
            if vars(self).get("_latest", [None])[0] != (given := self.get_params()):
                self._latest = (
                    given,
                    training.untrained(self._to_train(None), self.task),
                )
            return self._latest[1]
        changes = self._changes(names(self._model.problem.settings, "any", "read"))
        if changes != self._latest[0]:
            self._latest = (changes, self._model.changed(**changes))
        return self._latest[1]
