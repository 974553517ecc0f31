"""The tuned scorer of LDS successors against the general one.

    python -m experiments.benchmarks.scoring

Both run the same greedy search, with 26 labels and second-order H and C.
"""

import dataclasses
from typing import Any

import jax
import numpy as np
from absl import app

import hcjax
from experiments import pages
from experiments.benchmarks import measure

TABLES = ("scoring",)
LABELS, STEPS, TOKENS = 26, 8, 2048


@jax.jit
def predict(x: hcjax.Tokens, space: hcjax.Space, rankers: list[hcjax.Scorer]) -> Any:
    """The outputs of a batch."""
    settings = {"space": space, "heuristic": rankers[0], "cost": rankers[1]}
    search = lambda x: hcjax.search(x, strategy=hcjax.greedy(STEPS), **settings)  # noqa: E731
    return jax.vmap(search)(x).output


def random_inputs(*shape: int) -> hcjax.Tokens:
    """So many sequences, of so many tokens."""
    dense = np.random.default_rng(0).standard_normal((*shape, 128), np.float32)
    return hcjax.Tokens(np.ones(shape, bool), dense / 10)


def random_models() -> tuple[hcjax.Space, list[hcjax.Scorer]]:
    """LDS, and H and C."""
    rng, x = np.random.default_rng(0), random_inputs(8)
    policy, ranker = (
        hcjax.models.SequencePolicy(LABELS),
        hcjax.models.SequenceRanker(LABELS),
    )
    task, learner = hcjax.tasks.sequence(LABELS), hcjax.Learner(ranker)
    recipe = hcjax.Recipe(
        task=task, policy=hcjax.Learner(policy), heuristic=learner, cost=learner
    )
    params = recipe.init(jax.random.key(0), x)
    params = jax.tree.map(lambda a: jax.numpy.array(rng.normal(size=a.shape)), params)

    space = hcjax.lds(task, hcjax.bind(policy, params["policy"]))
    return space, [hcjax.bind(ranker, params[name]) for name in ("heuristic", "cost")]


def row(length: int) -> list[Any]:
    """Times both paths."""
    x, (space, rankers) = random_inputs(TOKENS // length, length), random_models()
    unfactored = [dataclasses.replace(scorer, factors=None) for scorer in rankers]
    tuned, general = (measure.warm(predict, x, space, r) for r in (rankers, unfactored))
    millions = TOKENS * (LABELS - 1) * STEPS / 1e6
    return [
        length,
        millions / tuned.seconds,
        millions / general.seconds,
        general.seconds / tuned.seconds,
        f"{tuned.compiling:.1f} and {general.compiling:.1f}",
        100 * float((tuned.value == general.value).mean()),
    ]


def main(_: list[str]) -> None:
    pages.begin()
    header = ["Length", "Tuned, M candidates/s", "General", "Ratio", "Compiling, s"]
    measure.table("scoring", [*header, "Same labels, %"], [row(8), row(32)])


if __name__ == "__main__":
    app.run(main)
