"""The settings with which one module is trained."""

import dataclasses
from collections.abc import Callable

import flax.linen as nn
import optax

from hcjax._src.core.modules import Module, check_module
from hcjax._src.core.types import Params
from hcjax._src.training.checkpoints import Checkpoints
from hcjax._src.training.rank_losses import RankLoss, softmax_loss

_ADAM = optax.adam(0.03)

Metrics = dict[str, float]


@dataclasses.dataclass(frozen=True)
class Learner:
    """A module, and how to train it.

    Attributes:
        module: a policy or a ranker; see `bind`. Its collections `params` and `sparse`
            are trained, and its `encode` may update `batch_stats`.
        optimizer: any of Optax. `decay` scales its updates on top of any schedule of
            its own, so with one pass `decay=False`. It gets each batch's mean loss as
            its `value` argument.
        loss: a rank loss.
        epochs: passes over the examples. With 0, a policy keeps its `initial`
            parameters, as a frozen pretrained one does.
        batch_size: examples in a batch.
        l2: adds `l2 / 2` times the squared parameters to the loss of the whole set.
            A row of a sparse table is charged only in the batches that name it.
        decay: whether updates shrink linearly to nothing as training goes on.
        patience: with development data, training stops after so many epochs that are
            no better there than an earlier one, and keeps the best. Training of no
            more epochs than this can't stop early, and is not watched.
        report: called after each epoch with a dict: the `epoch` from 1, the `fraction`
            done, the `step` count, the mean `loss`, the mean `gradient_norm` of a
            sample of the batches, and if it is watched the `dev_loss` in all.
        checkpoints: a `Checkpoints`, from which interrupted training goes on.
        initial: the parameters to start from, if not fresh ones: a warm start.
    """

    module: Module
    optimizer: optax.GradientTransformation = _ADAM
    loss: RankLoss = softmax_loss
    epochs: int = 10
    batch_size: int = 32
    l2: float = 0.0
    decay: bool = True
    patience: int = 5
    report: Callable[[Metrics], None] | None = dataclasses.field(
        default=None, compare=False
    )
    checkpoints: Checkpoints | None = dataclasses.field(default=None, compare=False)
    initial: Params = dataclasses.field(default=None, compare=False, repr=False)


def check_learner(learner: object, name: str = "learner") -> None:
    """Names the mistake, where an argument is not a `Learner` of a Linen module."""
    if not isinstance(learner, Learner):
        hint = "; wrap it as Learner(module)" if isinstance(learner, nn.Module) else ""
        raise TypeError(
            f"{name} must be a Learner, which holds a module and how to train it, not"
            f" a {type(learner).__name__}{hint}"
        )
    check_module(learner.module)
