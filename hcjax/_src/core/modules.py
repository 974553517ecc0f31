"""Scorers from Flax modules and from losses."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import jax

from hcjax._src.core.closure import closure
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.types import Array, Input, Loss, Output, Params

# A Flax Linen module with `encode(x)` and `score(encoded, y)`, or else with
# `__call__(x, y)`. For a policy, `y` is a decision's features. A ranker may also
# have `factors(encoded)` and `weigh(surprise)`.
Module = Any


@runtime_checkable
class _Linen(Protocol):
    init: Callable[..., Params]
    apply: Callable[..., Any]


def bind(module: Module, params: Params, key: Array | None = None) -> Scorer:
    """The scorer of a ranker or a policy.

    Args:
        module: a Flax module with `encode(x)` and `score(encoded, y)`, or else with
            `__call__(x, y)`.
        params: its variables, or the mixture of them that Searn learns.
        key: the module's `dropout` stream. Learners give one, and prediction none.
    """
    if "members" in params:
        members = bind(module, params["members"], key)
        vote = closure(_vote, members, params["weights"])
        return Scorer(vote, closure(encode_each, members))

    def method(name: str) -> Callable[..., Any]:
        return closure(_apply, params, key, module=module, method=name)

    if not hasattr(module, "encode"):
        return Scorer(method("__call__"))
    names = ("score", "encode", "factors", "weigh")
    return Scorer(**{name: method(name) for name in names if hasattr(module, name)})


def init(module: Module, key: Array, x: Input, y: Any) -> Params:
    """Fresh variables for `bind`, from a sample of what the module scores."""
    if not hasattr(module, "encode"):
        return module.init(key, x, y)
    return module.init(key, method=lambda self: self.score(self.encode(x), y))


def check_module(module: object) -> None:
    """Names the mistake, where something can't be initialised and applied as Linen."""
    kind = type(module)
    if isinstance(module, type):
        raise TypeError(f"{module.__name__} is a class; make a module of it first")
    if any(base.__module__.startswith("flax.nnx") for base in kind.__mro__):
        raise TypeError(
            f"{kind.__name__} is an NNX module, and this needs a Linen one: wrap its"
            " class in flax.nnx.bridge.to_linen, or train it in a loop of your own"
        )
    if not isinstance(module, _Linen):
        raise TypeError(
            f"a Flax Linen module is needed, not a {kind.__name__}; a fixed Scorer or"
            " function goes into a Recipe as it is, with no Learner"
        )


def oracle(loss: Loss, gold: Any) -> Scorer:
    """The true loss of one example, to stand in for the heuristic or the cost."""
    score = closure(_loss, gold, loss=loss)
    if not hasattr(loss, "factors"):
        return Scorer(score)
    return Scorer(score, factors=closure(_loss_factors, gold, loss=loss))


def _apply(
    params: Params, key: Array | None, *args: Any, module: Module, method: str
) -> Any:
    rngs = None if key is None else {"dropout": key}
    return module.apply(params, *args, method=method, rngs=rngs)


def _loss(gold: Any, x: Input, y: Output, *, loss: Loss) -> Array:
    return loss(x, y, gold)


def _loss_factors(gold: Any, x: Input, *, loss: Any) -> Any:
    return loss.factors(x, gold)


def encode_each(members: Scorer, x: Input) -> Any:
    """The encodings of stacked scorers."""
    return jax.vmap(lambda member: member.encode(x))(members)


def score_each(members: Scorer, encoded: Any, features: Any) -> Array:
    """`[members, A]`, the scores of stacked policies."""
    return jax.vmap(lambda member, own: member.score(own, features))(members, encoded)


def _vote(members: Scorer, weights: Array, encoded: Any, features: Any) -> Array:
    """Ranks actions by their probability under the mixture, which needs no key."""
    chances = jax.nn.log_softmax(-score_each(members, encoded, features))
    return -jax.nn.logsumexp(chances, axis=0, b=weights[:, None])
