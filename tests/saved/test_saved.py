"""Models that earlier versions saved must load, and predict as they did."""

import json
import pathlib
import pickle
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hcjax
from hcjax._src import migrations
from hcjax._src.cli.main import main
from hcjax._src.core import chunks
from hcjax._src.core.space import take
from hcjax._src.core.task import observe
from hcjax._src.io import model_file
from hcjax._src.problem.arrays import arrays
from hcjax._src.problem.options import names
from hcjax._src.run import problems, storage
from hcjax._src.tasks.sequence.settings import SequenceSettings
from tests import toys
from tests.saved.make import ASKED, INTERRUPTED, PARITY, PICKLED

HERE = pathlib.Path(__file__).parent
SAVED = sorted(path.parent for path in HERE.glob("*/*/model.hcjax"))
PLAIN = [task for task in problems.BUILT_IN if task not in ("translate", "generate")]
LATEST = [SAVED[-1].parent / task for task in PLAIN]


def input_of(folder):
    path = next(folder.glob("input*"))
    return str(path / "nodes.csv" if path.is_dir() else path)


@pytest.mark.parametrize(
    "folder",
    [pytest.param(p, marks=() if p in LATEST else pytest.mark.slow) for p in SAVED],
    ids=lambda p: f"{p.parent.name}-{p.name}",
)
def test_a_saved_model_gives_its_outputs_costs_and_confidence(folder, tmp_path):
    assert_as_recorded(folder, tmp_path)


@pytest.mark.parametrize("version", "23")
def test_so_does_that_of_a_user_s_task(version, tmp_path):
    assert_as_recorded(HERE / version / "own/parity", tmp_path, f"--task={PARITY}")


def assert_as_recorded(folder, tmp_path, *flags):
    files = [f"--model={folder}/model.hcjax", f"--input={input_of(folder)}", *flags]
    files.append(f"--output={tmp_path}/out")
    if (folder / "expected").exists():  # a policy alone, or a baseline, has no lists
        assert main(["predict", *files]) == 0
        assert (tmp_path / "out").read_bytes() == (folder / "expected").read_bytes()
        return
    assert main(["predict", *files, *ASKED]) == 0
    found, wanted = (
        [*map(json.loads, path.read_text("utf-8").splitlines())]
        for path in (tmp_path / "out", folder / "expected.jsonl")
    )
    pairs = zip(found, wanted, strict=True)  # a later version may add keys
    found = [{key: new[key] for key in old} for new, old in pairs]
    assert jax.tree.leaves(found) == pytest.approx(jax.tree.leaves(wanted), abs=0.01)


@pytest.mark.parametrize("folder", SAVED, ids=lambda p: f"{p.parent.name}-{p.name}")
def test_a_saved_model_takes_nothing_from_the_present_defaults(folder):
    saved = migrations.upgraded(model_file.read(folder / "model.hcjax"))
    settings = problems.settings_of(saved["settings"]["task"])
    assert {*saved["settings"]} == {*names(settings, "train", "model", "any")}
    for name in ("steps", "width", "rounds", "opinions"):  # None would take the default
        assert saved["settings"][name] is not None or vars(settings)[name] is None


def test_later_defaults_do_not_reach_a_saved_model(monkeypatch):
    monkeypatch.setattr(SequenceSettings.__dataclass_fields__["steps"], "default", 1)
    assert SequenceSettings(steps=None).steps == 1
    model = storage.load(HERE / "1" / "whole")
    again = storage.from_dict("again", storage.to_dict(model))
    for each in (model, again):
        assert each.recipe.strategy == hcjax.beam(5, 4, shortlist=8)


def test_the_parameters_of_a_user_s_recipe_give_their_outputs_and_costs():
    ranker, x = hcjax.Learner(toys.SortingRanker()), toys.sorting_data(4, 1)[0]
    policy = hcjax.Learner(toys.SortingPolicy())
    recipe = hcjax.Recipe(
        task=toys.sorting_task(), policy=policy, heuristic=ranker, cost=ranker
    )
    params = hcjax.load(HERE / "1/own/params.hcjax", recipe, x[0])
    found = jax.vmap(lambda x: recipe.n_best(params, x, 3))(x)
    wanted = json.loads((HERE / "1/own/expected.json").read_text())
    assert found.outputs.tolist() == wanted["outputs"]
    np.testing.assert_allclose(found.costs, wanted["costs"], atol=1e-3)


@pytest.mark.parametrize(
    ("version", "flags"),
    [("1", ["--policy_algorithm=dagger", "--folds=1"]), ("2", []), ("3", [])],
)
def test_an_interrupted_run_goes_on_to_the_model_of_an_unbroken_one(
    version, flags, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(
        shutil.copytree(HERE / version / "interrupted", tmp_path / "copy")
    )
    assert main(["train", "--train=train", "--workdir=run", *INTERRUPTED, *flags]) == 0
    assert "going on" in capsys.readouterr().err
    written = pathlib.Path("run/flags.txt").read_text()
    assert ("--opinions=none" in written) == (version == "1")
    found, wanted = (
        model_file.read(path)["params"]
        for path in ("run/model.hcjax", "unbroken.hcjax")
    )
    jax.tree.map(np.testing.assert_array_equal, found["policy"], wanted["policy"])
    # AdaGrad makes whole steps of gradients that are only rounding.
    gaps = jax.tree.leaves(jax.tree.map(np.subtract, found, wanted))
    assert np.mean(abs(np.hstack([*map(np.ravel, gaps)])) < 0.01) > 0.95


def test_a_pickled_tagger_predicts():
    tagger = pickle.loads((HERE / "1/own/tagger.pickle").read_bytes())
    assert tagger.predict([["b", "a"]]) == [[7, 3]] and tagger.epochs == 9


@pytest.mark.parametrize("version", "23")
@pytest.mark.parametrize("name", PICKLED)
def test_a_pickled_estimator_predicts_as_it_did(name, version):
    model = pickle.loads((HERE / version / f"pickled/{name}.pickle").read_bytes())
    expected = json.loads((HERE / version / "pickled/expected.json").read_text())
    assert model.predict(PICKLED[name]) == expected[name]


@pytest.fixture(scope="module", params=LATEST, ids=lambda p: p.name)
def loaded(request):
    """A recipe, its parameters and a labelled example."""
    model = storage.load(request.param / "model.hcjax")
    data = model.problem.read(input_of(request.param), True)
    examples = arrays(model.problem, data, "evaluate").examples
    return model.recipe, model.params, take(examples[0], 0)


def test_every_task_lowers_for_accelerators(loaded):
    leaves, tree = jax.tree.flatten(loaded[1:])

    @jax.jit
    def run(*leaves):
        return jax.tree.leaves(loaded[0].diagnose(*jax.tree.unflatten(tree, leaves)))

    assert jax.export.export(run, platforms=["tpu", "cuda"])(*leaves).mlir_module()


def test_only_modules_multiply_matrices(loaded):
    """An accelerator rounds their factors, which would spoil an index or a loss."""
    recipe, _, example = loaded
    task = recipe.task

    def products(fn):
        equations = chunks.equations(jax.make_jaxpr(fn)(*example))
        return sum(e.primitive.name == "dot_general" for e in equations)

    def without_modules(x, gold):
        decision = observe(task, x, task.init(x))
        policy = hcjax.Scorer(lambda *_: jnp.zeros(len(decision.allowed)))
        truth, space = hcjax.oracle(task.loss, gold), recipe.space(task, policy)
        roles = {"space": space, "heuristic": truth, "cost": truth}
        found = hcjax.search(x, **roles, strategy=recipe.strategy)
        return found, decision.reference(gold)

    assert not products(without_modules)
    assert products(lambda *_: jnp.ones(2) @ jnp.ones(2))


def test_an_older_run_s_flags_mean_what_they_did():
    defaults = {"opinions": "network", "folds": 3}

    def implied(*flags):
        text = "".join(f"--{flag}\n" for flag in ("algorithm=hc_search", *flags))
        return migrations.implied_by(text, defaults, {"loss": "hamming", "steps": 3})

    assert implied("samples=1", "folds=3") == {} != implied("folds=3")
    assert implied("samples=1", "folds=2") == {"opinions": "network,rankers"}
    assert implied("samples=1", "warm_start=old", "steps=2") == {"loss": "hamming"}


def test_a_problem_that_overrides_what_is_gone_is_refused():
    with pytest.raises(hcjax.InputError, match="does not call Old's `arrays`"):
        type("Old", (hcjax.Problem,), {"arrays": lambda self, data, use: None})
