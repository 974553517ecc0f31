"""The limited discrepancy space of any task and policy (HC-Search Appendix A)."""

from typing import Any

import jax
import jax.numpy as jnp

from hcjax._src.core.chunks import tabulate
from hcjax._src.core.closure import closure
from hcjax._src.core.factors import lookup
from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import Node, Nodes, Space
from hcjax._src.core.task import Decision, Task, act, run
from hcjax._src.core.types import NONE, Array, Input, Output, State
from hcjax._src.spaces.chain_lds import chain_lds
from hcjax._src.spaces.moves import top_moves


def lds(
    task: Task, policy: Scorer, *, top_k: int | None = None, width: int | None = None
) -> Space:
    """Starts from the policy's output. A successor overrules one more decision.

    A discrepancy is an action forced on a slot, and it applies while that action is
    allowed. A new one replaces an earlier one on its slot. If the task names no
    slots, a new discrepancy drops those at later steps, which have lost their
    meaning. A node's state is `[T]`: the action forced on each slot, or -1. Nodes have
    a `surprise`, except on a chain with no `width`, whose candidates are never built.

    Args:
        task: the decoder.
        policy: its greedy policy.
        top_k: offers only the policy's `top_k` best other actions at each step (§4.10).
        width: offers only the `width` discrepancies where the policy was least sure.
    """
    if task.chain is not None and width is None:
        return chain_lds(task, policy, top_k)
    return Space(
        closure(_init, task, policy),
        closure(_expand, task, policy, top_k=top_k, width=width),
        closure(_encode, policy),
    )


def _encode(policy: Scorer, x: Input) -> tuple[Input, Any]:
    return x, policy.encode(x)


def _run(task: Task, policy: Scorer, context: Any, forced: Array) -> tuple[Output, Any]:
    """h[D](x), and each step's scores, allowed actions, action, slot and surprise."""
    x, encoded = context

    def choose(t: Array, _: State, decision: Decision) -> tuple[Array, Any]:
        scores, allowed = policy.score(encoded, decision.features), decision.allowed
        slot = t if decision.slot is None else decision.slot
        applies = (forced[slot] != NONE) & allowed[forced[slot]]
        action = jnp.where(applies, forced[slot], act(scores, allowed))
        surprise = jax.nn.logsumexp(scores[action] - scores, where=allowed)
        surprise = jnp.where(allowed.any(), surprise, 0.0)
        return action, (scores, allowed, action, slot, surprise)

    return run(task, x, choose)


def _init(task: Task, policy: Scorer, context: Any) -> Node:
    forced = jnp.full(task.horizon(context[0]), NONE)
    return Node(_run(task, policy, context, forced)[0], forced, jnp.float32(0))


def _expand(
    task: Task,
    policy: Scorer,
    context: Any,
    node: Node,
    *,
    top_k: int | None,
    width: int | None,
) -> Nodes:
    scores, allowed, actions, slots, own = _run(task, policy, context, node.state)[1]
    moves = top_moves(scores, allowed, actions, top_k)
    valid = moves.offered.ravel()
    chosen = jnp.arange(len(valid))
    if width is not None and width < len(chosen):
        gaps = (moves.pick(scores) - lookup(scores, actions[:, None])).ravel()
        chosen = jnp.sort(jax.lax.top_k(jnp.where(valid, -gaps, -jnp.inf), width)[1])

    def successor(move: Array) -> Node:
        t, action = moves.move(move)
        forced = node.state.at[slots[t]].set(action)
        if task.slot is None:
            forced = jnp.where(slots > t, NONE, forced)
        y, (*_, surprises) = _run(task, policy, context, forced)
        return Node(y, forced, node.surprise + (surprises - own).sum())

    return Nodes(tabulate(lambda i: successor(chosen[i]), len(chosen)), valid[chosen])
