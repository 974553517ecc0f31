"""What search earns: beside its policy, a beam, and an ensemble of the same cost.

    python -m experiments.search [--data_dir=DIR] [--publish] [TABLE ...]
    python -m experiments.search [--data_dir=DIR] ROW ...

A ROW is one of the `SETS`. Each row has a process of its own, and the times
of training are those of its first seed, so that they hold all its compiling.
"""

import dataclasses
import functools
import json
import multiprocessing
import pathlib
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from absl import app

from experiments import accuracy, pages, runs
from experiments.article import cells
from experiments.options import DATA_DIR, SEEDS
from hcjax._src.cli import options, sources
from hcjax._src.cli.main import tune_compiler
from hcjax._src.core.mixture import Mixture
from hcjax._src.io import files
from hcjax._src.learning.policy import learn_policy
from hcjax._src.learning.trained import Trained
from hcjax._src.problem.problem import Problem, replace
from hcjax._src.run import training
from hcjax._src.run.predictor import Predictor
from hcjax._src.tasks.sequence import cmudict

_BEAM, _MOST_MEMBERS = 4, 5
_SYSTEMS = ("Policy", "Beam", "Ensemble", "HC-Search")


class Row(NamedTuple):
    """The runs of the flag file of the row's name, unless it has `flags`.

    One that is `slow` has one seed. `independent` adds that baseline, and `also` a line
    for the same model under other settings.
    """

    figure: str
    flags: tuple[str, ...] = ()
    slow: bool = False
    independent: bool = False
    also: Mapping[str, int] = {}


SETS = {
    "search_taggers": {
        "hw_small": Row("error", ("--dataset=hw_small",)),
        "hw_large": Row("error", ("--dataset=hw_large",), slow=True),
        "unseen_words": Row("error", ("--dataset=hw_small", "--l2=3", "--steps=10")),
        "nettalk_stress": Row("error", ("--dataset=nettalk_stress",)),
        "nettalk_phoneme": Row("error", ("--dataset=nettalk_phoneme",)),
        "ewt_pos": Row("error", also={"steps": 2, "width": 2}),
        "danish_ner": Row("span_f1"),
        "wnut_ner": Row("span_f1"),
        "protein": Row("error", slow=True),
    },
    "search_structures": {
        "scene": Row("error", slow=True, independent=True),
        "webkb": Row("accuracy", slow=True, independent=True),
        "cora": Row("accuracy", independent=True),
        "yeast": Row("example_f1", slow=True, independent=True),
        "mulan_scene": Row("example_f1", slow=True, independent=True),
        "bibtex": Row("example_f1", slow=True, independent=True),
        "conll04": Row("relation_f1", ("--dataset=conll04", "--split=1"), slow=True),
        "xlwa_es": Row("link_f1", slow=True),
    },
    "search_networks": {
        "nettalk_stress_neural": Row("error", slow=True),
        "nettalk_phoneme_neural": Row("error", slow=True),
        "ewt_parse": Row("las", slow=True, also={"steps": 3, "width": 4}),
        "wolof_parse": Row("las", slow=True),
        "g2p_french": Row("word_error", slow=True),
        "g2p_dutch": Row("word_error", slow=True),
    },
}
ROWS = {name: row for rows in SETS.values() for name, row in rows.items()}
TABLES = (*SETS, "little_data")
_LITTLE = {
    "ewt_pos": "error",
    "danish_ner": "span_f1",
    "wnut_ner": "span_f1",
    "hw_large": "error",
    "nettalk_stress": "error",
}
_SIZES = (100, 300, 1200)


def compare(name: str, seeds: list[str], data_dir: str | None) -> list[Any]:
    """By seed, the figures and the CPU seconds of a row's systems."""
    return [_of_seed(name, seed, data_dir, seed == seeds[0]) for seed in seeds]


def _of_seed(
    name: str, seed: str, data_dir: str | None, cold: bool
) -> dict[str, float]:
    """Means over the row's splits."""
    row = ROWS[name]
    flags = row.flags or (f"--flagfile={runs.CONFIGS / name}.flags",)
    reader, rounds = _data([*flags, f"--seed={seed}"], data_dir)
    with tempfile.TemporaryDirectory() as folder:
        if name == "unseen_words":
            train, test = cells.handwriting(rounds[0].train, True, "words", 0)
            path = _spellings(pathlib.Path(folder, "words"), test)
            reader = replace(reader, settings=reader.settings.changed(outputs=path))
            rounds = [(train, None, test)]
        found = [_systems(row, reader, *splits, cold) for splits in rounds]
    return {key: statistics.mean(each[key] for each in found) for key in found[0]}


def little(name: str, seeds: list[str], data_dir: str | None) -> dict[str, Any]:
    """The policy's figure and search's, by size and seed."""
    reader, ((train, _, test), *_) = _data([f"--dataset={name}"], data_dir)
    found: dict[str, Any] = {str(size): [] for size in _SIZES}
    for size, seed in ((size, int(seed)) for size in _SIZES for seed in seeds):
        order = np.random.default_rng(0).permutation(len(train))
        model = _train(reader, train.select(order < size), None, seed=seed)[0]
        both = [_figure(each, test, _LITTLE[name]) for each in (_policy(model), model)]
        found[str(size)].append([*both, model.plain is model])
    return found


def _data(flags: list[str], data_dir: str | None) -> tuple[Problem, list[Any]]:
    tune_compiler()
    request = options.parse(
        ["train", *flags, *[f"--data_dir={data_dir}"] * bool(data_dir)]
    )
    reader = training.reader(sources.settings_for(request.files, request.settings))
    return reader, [*sources.rounds(request.files, reader).values()]


def _spellings(path: pathlib.Path, test: Any) -> str:
    """The CMU dictionary's, less the test words and, as in the set, a first letter."""
    tested = {*map("".join, test.corpus.split(test.corpus.labels))}
    words = {str(word) for word in cmudict.read(cmudict.locate()).words} - tested
    rests = sorted(w[1:] for w in words if w.isalpha() and w[1:] not in tested)
    files.write_text(path, "\n".join(rests))
    return str(path)


def _train(
    reader: Problem, data: Any, dev: Any, **changes: Any
) -> tuple[Predictor, training.Training]:
    reader = replace(reader, settings=reader.settings.changed(**changes))
    if dev is None:
        data, dev = training.hold_out(data, reader.settings)
    prepared = training.Training.of(training.fitted(reader, data), data, dev)
    return prepared.train(), prepared


def _policy(model: Predictor, **changes: Any) -> Predictor:
    return model.changed(algorithm=model.problem.settings.policy_name, **changes)


def _figure(model: Predictor, test: Any, key: str) -> float:
    arrays, _, predictions = model.plain.answer(test, use="evaluate")
    return model.problem.metrics(arrays.data, predictions)[key]


def _clocked(fn: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, float]:
    start = time.process_time()
    return fn(*args, **kwargs), time.process_time() - start


def _systems(
    row: Row, reader: Problem, data: Any, dev: Any, test: Any, cold: bool
) -> dict[str, float]:
    s = reader.settings
    if dev is None:
        data, dev = training.hold_out(data, s)
    train = functools.partial(_clocked, _train, reader, data, dev)
    (second, _), alone = train(algorithm=s.policy_name, seed=s.seed + 100)
    if cold:
        jax.clear_caches()
    (model, prepared), whole = train()

    # The ensemble has as many policies as could be trained in HC-Search's time.
    recipe = dataclasses.replace(prepared, problem=model.problem).recipe()
    members = [model.params["policy"], second.params["policy"]]
    for i in range(2, min(round(whole / alone), _MOST_MEMBERS)):
        settings = {"learner": recipe.policy, "algorithm": recipe.algorithm}
        key, stops = jax.random.key(100 * i + s.seed), prepared.dev
        members.append(
            learn_policy(key, prepared.data, task=recipe.task, dev=stops, **settings)
        )
    stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *members)
    votes = Mixture(
        members=stacked, weights=np.full(len(members), 1 / len(members), "f")
    )
    ensemble = dataclasses.replace(
        _policy(model), params=jax.device_put(Trained({"policy": votes}))
    )

    found = {"training": whole, "policy's training": alone, "members": len(members)}
    found["searches"] = model.plain is model
    systems = [_policy(model), _policy(model, policy_beam=_BEAM), ensemble, model]
    systems += [model.changed(**row.also)] if row.also else []
    for name, each in zip([*_SYSTEMS, "Also"], systems, strict=False):
        found[name] = _figure(each, test, row.figure)
        each.predict(test)  # which compiles
        times = [_clocked(each.predict, test)[1]]
        times += [_clocked(each.predict, test)[1] for _ in range(4 * (times[0] < 1))]
        found[f"{name} seconds"] = statistics.median(times)
    if row.independent:
        own = _train(reader, data, dev, algorithm="independent")[0]
        found["Independent"] = _figure(own, test, row.figure)
    return found


def _kept(fn: Callable[..., Any], name: str, seeds: Any) -> Any:
    """The result of a run, which is made unless it is done."""
    path = pages.kept() / f"{fn.__name__}-{name}-{''.join(seeds)}.json"
    if not path.is_file():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            found = pool.apply(fn, (name, seeds, DATA_DIR.value))
        pages.check_source()
        files.write_text(path, json.dumps(found))
    return json.loads(path.read_text())


def _search_lines(name: str, baseline: bool) -> list[list[str]]:
    row = ROWS[name]
    found = _kept(compare, name, SEEDS.value[: 1 if row.slow else None])
    mean = {key: statistics.mean(each[key] for each in found) for key in found[0]}
    figures = [f"{mean[key]:.2f}" for key in _SYSTEMS[:-1]]
    figures[-1] += f" ({mean['members']:.0f})"
    figures.append(runs.summary([each["HC-Search"] for each in found]))
    alone, base = found[0]["policy's training"], mean["Policy seconds"]
    times = [f"{mean[f'{key} seconds'] / base:.1f}" for key in _SYSTEMS[1:]]
    line = [
        f"`{name}`",
        accuracy.label(row.figure),
        *([f"{mean['Independent']:.2f}" if row.independent else ""] * baseline),
        *figures,
        f"{100 * mean['searches']:.0f}%",
        f"{alone:.0f} s; {found[0]['training'] / alone:.1f}",
        f"{1000 * base:,.0f} ms; {', '.join(times)}",
    ]
    if not row.also:
        return [line]
    title = " ".join(f"`--{key}={value}`" for key, value in row.also.items())
    time = f"{mean['Also seconds'] / base:.1f}"
    return [line, [title, *[""] * (4 + baseline), f"{mean['Also']:.2f}", "", "", time]]


def _little_row(name: str) -> list[str]:
    def cell(found: list[list[float]]) -> str:
        policy, search, searches = np.transpose(found)
        worst = (search - policy) * (1 if _LITTLE[name] == "error" else -1)
        both = f"{policy.mean():.2f}, {search.mean():.2f}"
        return f"{both} ({searches.sum():.0f}; {-worst.max() + 0:+.2f})"

    found = _kept(little, name, SEEDS.value)
    return [f"`{name}`", accuracy.label(_LITTLE[name]), *map(cell, found.values())]


def main(arguments: list[str]) -> None:
    names = arguments[1:] or list(TABLES)
    own = [name for name in names if name in ROWS]
    pages.begin(names, [*TABLES, *ROWS], part=" ".join(own))
    tables = {name: [*SETS[name]] for name in names if name in SETS}
    for table, chosen in (tables | ({"rows": own} if own else {})).items():
        baseline = any(ROWS[name].independent for name in chosen)
        header = ["", "Figure", *["Independent"] * baseline, *_SYSTEMS, "Search used"]
        rows = [line for name in chosen for line in _search_lines(name, baseline)]
        text = pages.markdown([*header, "Training", "Prediction"], rows)
        pages.write(table, text, SEEDS.value)
    if "little_data" in names:
        header = ["", "Figure", *(f"{size:,} examples" for size in _SIZES)]
        rows = [*map(_little_row, _LITTLE)]
        pages.write("little_data", pages.markdown(header, rows), SEEDS.value)


if __name__ == "__main__":
    app.run(main)
