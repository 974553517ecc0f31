"""Sequence labelling on Python lists, by scikit-learn's conventions."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.io import files, model_file
from hcjax._src.problem.options import names
from hcjax._src.problem.settings import SEARCHING, warn_of_idle
from hcjax._src.run import answers, training, warm_start
from hcjax._src.run.constraints import Constraints
from hcjax._src.run.predictor import Predictor
from hcjax._src.tasks.sequence import items
from hcjax._src.tasks.sequence.documents import Document
from hcjax._src.tasks.sequence.settings import SequenceSettings as Settings

_SETTINGS = {n: vars(Settings())[n] for n in names(Settings, "train", "model", "any")}
del _SETTINGS["task"], _SETTINGS["split"], _SETTINGS["roles"]
_DEFAULTS = {**_SETTINGS, "calibrate": False, "warm_start": False}

_Pairs = Sequence[tuple[Any, Any]]
_Accept = Callable[[list[Any]], object] | None


class NotFittedError(ValueError, AttributeError):
    """A tagger was used before `fit`."""


class Confidence(NamedTuple):
    """An output, the chance that all of it is right, and that each label is."""

    labels: list[Any]
    output: float
    positions: list[float]


class Tagger:
    """Labels sequences, with HC-Search by default.

    `X` is a list of sequences, whose tokens are words, dicts or lists of features as in
    python-crfsuite, or rows of numbers. `y` has a list of strings, or of integers, for
    each. A label of None is unknown.

    Args:
        calibrate: `fit` holds data out, and calibrates `confidence` on it.
        warm_start: `fit` goes on from the present model, and may add labels.
        **settings: the flags of `hcjax train --task=sequence`, by name. Those of the
            search, such as `steps` and `beam_width`, may be changed after `fit`.
    """

    def __init__(
        self, *, calibrate: bool = False, warm_start: bool = False, **settings: Any
    ) -> None:
        vars(self).update(_SETTINGS)
        self.calibrate, self.warm_start = calibrate, warm_start
        self.set_params(**settings)

    def fit(
        self,
        X: Any,
        y: Any,
        X_dev: Any = None,
        y_dev: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Trains. `sample_weight` has a number for each sequence, or for each token."""
        old = vars(self).get("_model") if self.warm_start else None
        given = self._given(_SETTINGS)
        settings = warm_start.settings_of(old, given) if old else Settings(**given)
        warn_of_idle(settings, old.problem.settings if old else Settings())
        if self.calibrate:
            answers.check_lists(settings)
        if (X_dev is None) != (y_dev is None):
            raise InputError("X_dev and y_dev go together")
        data, integers = _labelled(X, y, sample_weight, old)
        if old and integers != self._integers:
            raise InputError(
                "y must have the model's kind of label: strings or integers"
            )
        if X_dev is None:
            data, dev = training.hold_out(data, settings, self.calibrate)
        else:
            dev = _labelled(X_dev, y_dev, None, old)[0]
            items.check_like(dev.corpus, data.corpus.columns)
        problem = training.fitted(training.reader(settings, model=old), data)
        model = training.Prepared.of(problem, data, dev, old).train()
        model = answers.calibrated(model, dev) if self.calibrate else model
        return self._keep(model, integers)

    def predict(
        self,
        X: Any,
        *,
        allowed: Any = None,
        forbid: _Pairs = (),
        accept: _Accept = None,
    ) -> list[Any]:
        """The labels of each sequence.

        Args:
            X: the sequences.
            allowed: shaped as `y`. For each token a label, a set of labels, or None.
            forbid: pairs of labels that may not be adjacent. None is either end.
            accept: whether some labels may be the answer. It is asked about the 100
                best, and if it takes none, that sequence gets None.
        """
        found, spread = self._answer(X, allowed, forbid, accept)
        labels: Any = map(self._typed, found.view.spell(found.predictions))
        if found.lists is not None:
            labels = (
                y if some else None for y, some in zip(labels, found.lists, strict=True)
            )
        return spread(labels, list)

    def n_best(
        self,
        X: Any,
        n: int,
        *,
        allowed: Any = None,
        forbid: _Pairs = (),
        accept: _Accept = None,
    ) -> list[list[answers.Listed]]:
        """Up to `n` distinct `(labels, cost)` a sequence; see `predict`."""
        if n < 1:
            raise InputError(f"n must be 1 or more, not {n}")
        found, spread = self._answer(X, allowed, forbid, accept, size=n)
        lists = (
            [answers.Listed(self._typed(labels), cost) for labels, cost in outputs]
            for outputs in found.lists or []
        )
        return spread(lists, lambda: [answers.Listed([], 0.0)])

    def confidence(
        self, X: Any, *, allowed: Any = None, forbid: _Pairs = ()
    ) -> list[Confidence]:
        """Each sequence's prediction, and how sure it is."""
        answers.check_lists(self._fitted().problem.settings)
        if (calibration := self._fitted().calibration) is None:
            raise InputError("confidence needs a tagger fitted with calibrate=True")
        found, spread = self._answer(X, allowed, forbid, None, margins=True)
        pairs = zip(
            found.view.spell(found.predictions), found.margins or [], strict=True
        )
        sure = (Confidence(self._typed(y), *calibration(own)) for y, own in pairs)
        return spread(sure, lambda: Confidence([], 1.0, []))

    def score(self, X: Any, y: Any) -> float:
        """The share of the labelled tokens that are predicted right."""
        model = self._fitted()
        data = _labelled(X, y, None, model)[0]
        return model.problem.metrics(data, model.predict(data))["accuracy"] / 100

    def save(self, path: files.Path) -> None:
        """Writes a model file, which the command line reads too."""
        model_file.write(path, self._saved())

    @classmethod
    def load(cls, path: files.Path) -> Self:
        """Reads a model of sequences, from `save` or from `hcjax train`."""
        saved = model_file.read(path)
        model = Predictor.from_dict(path, saved)
        if (task := model.problem.settings.task) != "sequence":
            raise InputError(f"{path}: the model is for --task={task}, not sequence")
        settings = {name: getattr(model.problem.settings, name) for name in _SETTINGS}
        tagger = cls(calibrate=model.calibration is not None, **settings)
        return tagger._keep(model, saved.get("integers", False))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Every argument of the constructor."""
        return {name: getattr(self, name) for name in _DEFAULTS}

    def set_params(self, **params: Any) -> Self:
        """Changes some. Their values are checked when they are used."""
        for name in sorted(params.keys() - _DEFAULTS.keys()):
            raise InputError(
                f"Tagger has no setting {name!r}; the manual's flags.md lists"
                " them, and switching.md has those of CRFsuite"
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        pairs = self.get_params().items()
        changed = (f"{n}={value!r}" for n, value in pairs if value != _DEFAULTS[n])
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # only scikit-learn calls this

        return Tags(None, TargetTags(required=True))

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_latest"}
        return state | ({"_model": self._saved()} if "_model" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if saved := state.get("_model"):
            self._keep(Predictor.from_dict("the pickle", saved), saved["integers"])

    def _keep(self, model: Predictor, integers: bool) -> Self:
        self._model, self._latest, self._integers = model, model, integers
        self.classes_ = self._typed(model.problem.label_names)
        return self

    def _saved(self) -> dict[str, Any]:
        return self._fitted().to_dict() | {"integers": self._integers}

    def _given(self, names: Any) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in names}
        return {
            n: v.item() if isinstance(v, np.generic) else v for n, v in values.items()
        }

    def _fitted(self) -> Predictor:
        """The model under today's search. It is kept, and so is its compiled code."""
        if "_model" not in vars(self):
            raise NotFittedError("this Tagger is not fitted yet; call fit or load")
        trained, given = self._model.problem.settings, self._given(SEARCHING)
        changes = {n: v for n, v in given.items() if v != getattr(trained, n)}
        if (
            now := self._model.changed(**changes)
        ).problem.settings != self._latest.problem.settings:
            self._latest = now
        return self._latest

    def _typed(self, labels: Sequence[str]) -> list[Any]:
        return [*map(int, labels)] if self._integers else list(labels)

    def _answer(
        self,
        X: Any,
        allowed: Any,
        forbid: _Pairs,
        accept: _Accept,
        **wanted: Any,
    ) -> tuple[answers.Answers, Callable[[Any, Any], list[Any]]]:
        """The answers, and a function that puts the empty sequences back among them."""
        model, data = self._fitted(), items.read(X := list(X))
        items.check_like(data.corpus, _columns(model))
        lengths = items.lengths_of("X", X)
        rules = Constraints(
            None if allowed is None else items.choices(list(allowed), lengths),
            items.pairs(forbid),
            accept and (lambda labels: accept(self._typed(labels))),
        )

        def spread(values: Any, empty: Callable[[], Any]) -> list[Any]:
            return [next(values) if length else empty() for length in lengths]

        return answers.answer(model, data, rules, **wanted), spread


def _columns(model: Any) -> tuple[tuple[str, ...], int]:
    return model.problem.vocabulary.columns


def _labelled(X: Any, y: Any, weights: Any, model: Any) -> tuple[Document, bool]:
    data, integers = items.read_labelled(list(X), list(y), weights)
    if model is not None:
        items.check_like(data.corpus, _columns(model))
    return data, integers
