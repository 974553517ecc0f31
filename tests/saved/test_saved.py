"""Models that earlier versions saved must load, and predict as they did."""

import json
import pathlib

import jax
import jax.numpy as jnp
import pytest

import hcjax
from hcjax._src.cli.main import main
from hcjax._src.core import chunks
from hcjax._src.core.space import take
from hcjax._src.core.task import observe
from hcjax._src.pipeline import model_file, predictor
from hcjax._src.pipeline.defaults import DEFAULTS
from hcjax._src.pipeline.reading import Reading
from tests.saved.make import ASKED

SAVED = sorted(
    path.parent for path in pathlib.Path(__file__).parent.glob("*/*/*.hcjax")
)
LATEST = [path for path in SAVED if path.parent.name == str(model_file.VERSION)]


def input_of(folder):
    path = next(folder.glob("input*"))
    return str(path / "nodes.csv" if path.is_dir() else path)


def test_this_version_has_a_model_of_each_task():
    assert {path.name for path in LATEST} == set(DEFAULTS)


@pytest.mark.parametrize("folder", SAVED, ids=lambda p: f"{p.parent.name}-{p.name}")
def test_a_saved_model_gives_its_outputs_costs_and_confidence(folder, tmp_path):
    files = [f"--model={folder}/model.hcjax", f"--input={input_of(folder)}"]
    assert main(["predict", *files, *ASKED, f"--output={tmp_path}/out"]) == 0
    found, wanted = (
        jax.tree.leaves([*map(json.loads, path.read_text("utf-8").splitlines())])
        for path in (tmp_path / "out", folder / "expected.jsonl")
    )
    assert found == pytest.approx(wanted, abs=0.01)


@pytest.fixture(scope="module", params=LATEST, ids=lambda p: p.name)
def loaded(request):
    """A recipe, its parameters and a labelled example."""
    model = predictor.load(request.param / "model.hcjax")
    data = model.problem.read(input_of(request.param), Reading(), model.problem)
    examples = model.problem.arrays(data, "evaluate").examples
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
