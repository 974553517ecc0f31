"""Training a pretrained encoder with the policy, before it is frozen for the rest."""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from hcjax._src.core.closure import closure, constant
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import take
from hcjax._src.core.task import Task
from hcjax._src.core.types import Array, Input, Params
from hcjax._src.learning.algorithms import Algorithm
from hcjax._src.learning.policy import initial_policy
from hcjax._src.learning.policy_steps import policy_examples, policy_loss
from hcjax._src.nn.transformer import Transformer
from hcjax._src.pretrained import precision, tunable
from hcjax._src.pretrained.checkpoint import Checkpoint
from hcjax._src.pretrained.tunable import Source, Tunable
from hcjax._src.problem.data import Arrays, Data
from hcjax._src.problem.families import Tuned
from hcjax._src.problem.problem import Problem, replace
from hcjax._src.problem.settings import BASELINES, Settings
from hcjax._src.problem.stage import Progress, Staged
from hcjax._src.run.assembly import Workload, assemble
from hcjax._src.training import batches, hosts
from hcjax._src.training.checkpoints import Checkpoints
from hcjax._src.training.fit import fit
from hcjax._src.training.learner import Learner
from hcjax._src.training.rank_losses import RankLoss

_DROPOUT = 0.1
_WARM_UP = 0.1  # the share of the steps over which the encoder's rate rises
_RATE = 0.04  # the encoder's, times its width
_POLICY_RATE = 0.003
_PIECES = 2**11  # the most in a batch, on average, unless the settings say


def wanted(settings: Settings) -> bool:
    """Whether these settings name an encoder, and ask to tune it."""
    return (
        isinstance(settings, Tuned) and settings.finetune and bool(settings.pretrained)
    )


def asked(problem: Problem) -> bool:
    """Whether training starts by tuning an encoder."""
    staged = isinstance(problem, Staged) and problem.stage.encoder is not None
    return staged and wanted(problem.settings)


def rate(problem: Any) -> float:
    """The encoder's greatest step size."""
    return (
        problem.settings.finetune_learning_rate or _RATE / problem.stage.encoder.width
    )


def bare(problem: Any, data: Data) -> Arrays:
    """The training arrays, with all the features but the encoder's."""
    stage = dataclasses.replace(problem.stage, encoder=None)
    settings = problem.settings.changed(pretrained=None)
    return replace(problem, stage=stage, settings=settings).arrays(data, "train")


def sample(problem: Any, data: Data, arrays: Arrays) -> Input:
    """The first of some `bare` inputs, with zeros for the encoder's features."""
    places = problem.reads(data)[1]
    source = Source(None, None, np.zeros((1, 2), int), places and places[0][0])
    states = jnp.zeros((1, 2, problem.stage.encoder.width))
    return tunable.joined(batches.first(arrays.inputs), source, states)


def tuned(
    key: Array,
    problem: Any,
    data: Data,
    initial: Params,
    report: Progress,
    checkpoints: Checkpoints | None,
) -> tuple[Staged, Params]:
    """The problem with its encoder tuned, and the policy that was trained with it.

    Args:
        key: a random key.
        problem: a fitted one, that `asked` holds for.
        data: for training.
        initial: a policy to go on from, or None.
        report, checkpoints: as for a `Learner`.
    """
    s, encoder, arrays = problem.settings, problem.stage.encoder, bare(problem, data)
    found, (first, last) = encoder.found(s.pretrained), encoder.layers
    transformer, original = found.load(max(last, 1))
    before = encoder.patch(original)
    examples, used = _examples(found, problem.reads(data), arrays)

    plain = s.changed(algorithm="recurrent") if s.algorithm in BASELINES else s
    count = batches.count(examples)
    recipe = assemble(replace(problem, settings=plain), Workload(count, arrays.units))
    x = sample(problem, data, arrays)
    policy = initial or initial_policy(key, recipe.task, x, recipe.policy.module)

    depth = transformer.sizes.depth
    fixed = max(depth - (s.finetune_layers or depth), 0)
    module = Transformer(
        dataclasses.replace(transformer.sizes, pieces=len(used)),
        fixed,
        _DROPOUT,
        precision.matmul_dtype(jax.local_devices()[0]),
    )
    start = {name: {"policy": own} for name, own in policy.items()}
    start["params"]["transformer"] = _narrowed(before["params"], used, fixed)

    batch = recipe.policy.batch_size
    if not s.batch_tokens:
        pieces = sum(source.windows.size for _, source, _ in examples)
        batch = min(batch, math.ceil(_PIECES * count / pieces))
    steps = s.finetune_epochs * math.ceil(count / batch)
    learner = Learner(
        Tunable(recipe.policy.module, module, first),
        _optimizer(rate(problem), math.ceil(_WARM_UP * steps), bool(fixed)),
        epochs=s.finetune_epochs,
        batch_size=batch,
        report=report("encoder"),
        checkpoints=checkpoints,
    )
    algorithm = recipe.algorithm if recipe.algorithm.normalize else Algorithm()
    scaling = encoder.means, encoder.scales / problem.scale(encoder.width)
    loss = closure(_loss, recipe.task, algorithm, scaling, rank_loss=recipe.policy.loss)
    params = jax.device_get(fit(key, learner, start, loss, hosts.divide(examples)))

    after = _widened(params["params"]["transformer"], before["params"], used)
    encoder = encoder.changed(original, {"params": after})
    stage = dataclasses.replace(problem.stage, encoder=encoder)
    return replace(problem, stage=stage), {n: params[n]["policy"] for n in policy}


def _loss(
    task: Task,
    algorithm: Algorithm,
    scaling: tuple[Array, Array],
    both: Scorer,
    key: Array,
    example: tuple[Input, Source, Any],
    *,
    rank_loss: RankLoss,
) -> Array:
    x, source, gold = example
    encoded = both.encode((x, source, *scaling))
    policy = dataclasses.replace(both, encode=constant(encoded))
    found = policy_examples(key, x, gold, task=task, policy=policy, algorithm=algorithm)
    return policy_loss(policy, x, found, rank_loss=rank_loss)


def _examples(
    found: Checkpoint, reads: tuple[Any, Any], arrays: Arrays
) -> tuple[list[Any], np.ndarray]:
    """Buckets of `(x, source, gold)`, and the pieces that they use and so renumber."""
    own, (read, places) = arrays.examples, reads
    if places is None:
        ((x, gold),) = own
        return [(x, tunable.of_images(found, read), gold)], np.zeros(0, int)
    parts = [*tunable.of_texts(found, read, places)]
    used = np.unique(np.concatenate([source.x.ravel() for *_, source in parts]))
    examples = []
    for index, chosen, source in parts:
        x, gold = take(own[index], chosen)
        pieces = used.searchsorted(source.x).astype(np.int32)
        examples.append((x, source._replace(x=pieces), gold))
    return examples, used


def _narrowed(params: Params, used: np.ndarray, fixed: int) -> Params:
    """Adam would pass over every piece at every step, and most are never met."""
    params = dict(params)
    if len(used):
        params["pieces"] = {"embedding": params["pieces"]["embedding"][used]}
    if fixed:
        params["lower"] = take(params["layers"], slice(fixed))
        params["layers"] = take(params["layers"], slice(fixed, None))
    return params


def _widened(params: Params, whole: Params, used: np.ndarray) -> Params:
    """The inverse of `_narrowed`."""
    params = dict(params)
    if len(used):
        table = whole["pieces"]["embedding"].copy()
        table[used] = params["pieces"]["embedding"]
        params["pieces"] = {"embedding": table}
    if "lower" in params:
        params["layers"] = batches.concatenate([params.pop("lower"), params["layers"]])
    return params


@functools.cache  # equal settings give one object, and so share compiled code
def _optimizer(rate: float, warm_up: int, top: bool) -> optax.GradientTransformation:
    """With `top`, all of the transformer stays as it is but its `layers`."""

    def part(path: Any, _: Any) -> str:
        owner, name = path[1].key, path[2].key
        return "fixed" if top and owner == "transformer" and name != "layers" else owner

    parts = {
        "policy": optax.adam(_POLICY_RATE),
        "transformer": optax.adam(optax.linear_schedule(rate / warm_up, rate, warm_up)),
        "fixed": optax.set_to_zero(),
    }
    labels = functools.partial(jax.tree.map_with_path, part)
    return optax.chain(optax.clip_by_global_norm(5.0), optax.partition(parts, labels))
