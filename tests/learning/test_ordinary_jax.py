"""What users of JAX and Flax bring: other types, collections, meshes and mistakes."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import hcjax
from tests import toys

KEY, TASK = jax.random.key(0), toys.sorting_task()
ADAM = optax.adam(0.1)
X, GOLD = DATA = toys.sorting_data(16, 0)


def train(module, optimizer=ADAM, **settings):
    learner = hcjax.Learner(module, optimizer, **settings)
    return hcjax.learn_policy(KEY, DATA, task=TASK, learner=learner)


class Normed(nn.Module):
    """One frozen BatchNorm and one that learns, and a constant of its own."""

    def setup(self):
        self.frozen = nn.BatchNorm(use_running_average=True)
        self.learning = nn.BatchNorm(momentum=0.5, axis_name="batch")
        self.layer = nn.Dense(1)
        self.scale = self.variable("constants", "scale", lambda: jnp.int32(2))

    def encode(self, x):
        normed = self.learning(x, use_running_average=not hcjax.is_training(self))
        return self.layer(self.frozen(normed))[:, 0] * self.scale.value

    def score(self, scores, free):
        return scores


def test_statistics_follow_the_batches_and_no_gradient():
    params = train(
        Normed(), optax.adamw(0.1, weight_decay=0.1), epochs=2, batch_size=16, l2=1.0
    )
    frozen, learning = (params["batch_stats"][n] for n in ("frozen", "learning"))
    assert (frozen["mean"].tolist(), frozen["var"].tolist()) == ([0, 0], [1, 1])
    assert params["constants"]["scale"] == 2
    np.testing.assert_allclose(learning["mean"], 0.75 * X.mean((0, 1)), atol=1e-5)
    np.testing.assert_allclose(learning["var"], 0.25 + 0.75 * X.var((0, 1)), atol=1e-5)


class Boxed(nn.Module):
    @nn.compact
    def __call__(self, x, free):
        zeros = nn.with_partitioning(nn.initializers.zeros, (None, "model"))
        return nn.Dense(1, kernel_init=zeros, param_dtype=jnp.bfloat16)(x)[:, 0]


def test_partitioned_parameters_of_16_bits_train_resume_save_and_load(tmp_path):
    params, again = (
        train(Boxed(), checkpoints=hcjax.Checkpoints(tmp_path, 0)) for _ in range(2)
    )
    hcjax.save(tmp_path / "model", {"policy": params})
    recipe = hcjax.Recipe(task=TASK, policy=hcjax.Learner(Boxed()))
    loaded = hcjax.load(tmp_path / "model", recipe, X[0])["policy"]
    for each in (params, again, loaded):
        kernel = each["params"]["Dense_0"]["kernel"]
        assert (kernel.names, kernel.value.dtype) == ((None, "model"), jnp.bfloat16)
        assert np.array(kernel.value)[1, 0] > 0.3


def test_a_recipe_trains_and_predicts_with_64_bits():
    with jax.enable_x64():
        ranker = hcjax.Learner(toys.SortingRanker(), epochs=30)
        recipe = hcjax.Recipe(
            task=TASK,
            policy=hcjax.Learner(toys.SortingPolicy()),
            cost=ranker,
            strategy=hcjax.greedy(2),
            folds=1,
        )
        data = np.float64(X), np.int64(GOLD)
        figures = recipe.evaluate(recipe.train(KEY, data), data)
    assert figures["loss"] < figures["policy_loss"]


@pytest.mark.parametrize("width", [None, 3], ids=["chain", "general"])
def test_search_runs_on_manual_and_on_explicit_axes(width):
    x = toys.words(2, 0)[0]
    policy = hcjax.Scorer(lambda x, seen: -x.dense[seen[0]])
    cost = hcjax.Scorer(lambda x, y: jnp.abs(y - 2.0).sum())
    space = hcjax.lds(hcjax.tasks.sequence(4), policy, width=width)

    @jax.vmap
    def run(x):
        roles = {"space": space, "heuristic": cost, "cost": cost}
        return hcjax.search(x, **roles, strategy=hcjax.greedy(2)).output

    mesh = jax.make_mesh((1,), ("i",), (jax.sharding.AxisType.Explicit,))
    manual = jax.shard_map(run, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i"))
    sharded = jax.device_put(x, jax.NamedSharding(mesh, jax.P("i")))
    wanted = jax.jit(run)(x).tolist()
    assert jax.jit(manual)(sharded).tolist() == jax.jit(run)(sharded).tolist() == wanted


class Column(nn.Module):
    @nn.compact
    def __call__(self, x, free):
        return nn.Dense(1)(x)


class NormedLate(nn.Module):
    @nn.compact
    def __call__(self, x, free):
        return nn.BatchNorm(use_running_average=False)(x)[:, 0]


SCORER = hcjax.Scorer(lambda x, y: x[:, 0])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: train(Column()), r"policy must .* of shape \[4\], not \[4, 1\]"),
        (lambda: train(NormedLate()), "NormedLate.__call__ changes a variable"),
        (lambda: train(nnx.Dropout(0.1)), "Dropout is an NNX module"),
        (lambda: train(Column), "Column is a class"),
        (lambda: train(SCORER), "Linen module is needed, not a Scorer"),
        (lambda: hcjax.Recipe(task=TASK, policy=SCORER), "policy must be a Learner"),
        (
            lambda: hcjax.learn_policy(KEY, DATA, task=TASK, learner=SCORER),
            "learner must be a Learner.* not a Scorer",
        ),
        (
            lambda: hcjax.Recipe(
                task=TASK, policy=hcjax.Learner(Boxed()), cost=Column()
            ),
            r"cost must be .* wrap it as Learner\(module\)",
        ),
        (
            lambda: jax.eval_shape(
                hcjax.search,
                X[0],
                space=hcjax.lds(TASK, SCORER),
                heuristic=SCORER,
                cost=SCORER,
                strategy=hcjax.greedy(1),
            ),
            r"one score of an output, of shape \[\], not \[4\]",
        ),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()
