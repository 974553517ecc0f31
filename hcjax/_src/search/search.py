"""HC-Search: a heuristic guides the search, and a cost picks the answer (§2.3)."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from hcjax._src.core import meshes
from hcjax._src.core.scorer import Scorer, best, score_all, score_node
from hcjax._src.core.space import Candidates, Node, Nodes, Space, take, where
from hcjax._src.core.types import Array, Encoded, Input, Output
from hcjax._src.search.fingerprint import fingerprint, fingerprint_all, unmet
from hcjax._src.search.strategies import Strategy


class Pool(NamedTuple):
    """The P nodes that one step ranks: those still open, then the new successors.

    Attributes:
        waiting: the open nodes that the step did not expand, stacked.
        successors: the candidates of each node that it did, stacked.
        valid: `[P]`. An output that was already expanded is not valid.
    """

    waiting: Node
    successors: Candidates
    valid: Array

    def score(self, scorer: Scorer, encoded: Encoded) -> Array:
        """`[P]` scores."""
        shape = jax.vmap(lambda c: c.valid)(self.successors).shape
        waiting = len(self.valid) - math.prod(shape)
        one, many = (partial(fn, scorer, encoded) for fn in (score_node, score_all))
        old = jax.vmap(one)(self.waiting, self.valid[:waiting])
        new = jax.vmap(many)(self.successors, self.valid[waiting:].reshape(shape))
        return jnp.concatenate([jnp.float32(old), jnp.float32(new).ravel()])

    def node(self, index: Array) -> Node:
        """Builds one of the nodes."""
        parents, width = jax.vmap(lambda c: c.valid)(self.successors).shape
        waiting = len(self.valid) - parents * width
        parent, child = jnp.divmod(jnp.maximum(index - waiting, 0), width)
        new = take(self.successors, parent if parents > 1 else 0).node(child)
        if not waiting:
            return new
        return where(index < waiting, take(self.waiting, index), new)

    def only(self, indices: Array, valid: Array) -> "Pool":
        """Some of the nodes, built."""
        built = Nodes(jax.vmap(self.node)(indices), valid)
        return Pool(take(self.waiting, slice(0)), take(built, None), valid)


class Step(NamedTuple):
    """What one step of search saw.

    Attributes:
        pool: the P nodes that it ranked; or the shortlist, if there is one.
        keys: `[P]`, equal for equal outputs.
        costs: `[P]`, infinite for a node that is not valid or not accepted.
        expanded: the outputs that it expanded, stacked.
        output: the least-cost output so far: the answer, had time run out here.
        cost: the cost of `output`.
    """

    pool: Pool
    keys: Array
    costs: Array
    expanded: Output
    output: Output
    cost: Array


class Result(NamedTuple):
    """The outcome of a search.

    Attributes:
        output: the least-cost output of all those generated, the initial one too.
        cost: its cost. If no output was accepted it is infinite, and `output` is the
            initial one.
        initial, initial_cost: the same for the initial output.
        records: what `record` returned, stacked over the S steps.
    """

    output: Output
    cost: Array
    initial: Output
    initial_cost: Array
    records: Any

    @property
    def feasible(self) -> Array:
        """Whether any output was accepted."""
        return self.cost < jnp.inf


class Incumbent(NamedTuple):
    """An answer that is in hand, and how long search may try to better it.

    Attributes:
        output: it stands in for the initial output, as the answer to beat.
        budget: so many steps. What a later one finds costs no less than the answer.
    """

    output: Output
    budget: Array


class _Memory(NamedTuple):
    nodes: Node  # [keep] the open list, best first
    valid: Array  # [keep]
    closed: Array  # [S, select] the keys of the outputs expanded
    output: Output
    cost: Array


def _nothing(step: Step) -> None:
    return None


def _nan_last(costs: Array) -> Array:
    """No cost compares below NaN, so that would be an answer that nothing beats."""
    return jnp.where(jnp.isnan(costs), jnp.inf, costs)


@meshes.auto_sharded
def search(
    x: Input,
    *,
    space: Space,
    heuristic: Scorer,
    cost: Scorer,
    strategy: Strategy,
    accept: Callable[[Input, Output], Array] | None = None,
    record: Callable[[Step], Any] = _nothing,
    incumbent: Incumbent | None = None,
) -> Result:
    """Searches the outputs of one input. No output is expanded twice.

    Args:
        x: the input.
        space: the initial output and the successor function.
        heuristic: H, which ranks the nodes to expand and to keep.
        cost: C, which picks the answer. NaN counts as infinite.
        strategy: from `greedy`, `beam` or `best_first`. It holds the time bound.
        accept: whether an output may be the answer. Search passes through the others.
        record: chooses what to keep of each step.
        incumbent: if nothing is recorded or refused, only its budget of steps is run.

    Returns:
        The least-cost output that was generated.
    """
    space = space if space.guided is None else space.guided(heuristic)
    x = jax.tree.map(jnp.asarray, x)
    context = space.encode(x)
    for_heuristic, for_cost = heuristic.encode(x), cost.encode(x)
    once = cost is heuristic and strategy.shortlist is None

    def step(memory: _Memory, t: Array) -> tuple[_Memory, Any]:
        # Select.
        now, later = slice(strategy.select), slice(strategy.select, None)
        selected = take(memory.nodes, now)
        open_keys = jax.vmap(fingerprint)(memory.nodes.output)
        expanded = jnp.where(memory.valid[now], open_keys[now], open_keys[0])
        closed = memory.closed.at[t].set(expanded)

        # Expand.
        successors = jax.vmap(lambda node: space.expand(context, node))(selected)
        real = jax.vmap(lambda c: c.valid)(successors) & memory.valid[now, None]
        new_keys = jax.vmap(fingerprint_all)(successors).ravel()
        real = unmet(real.ravel(), new_keys, closed.ravel(), (t + 1) * strategy.select)
        valid = jnp.concatenate([memory.valid[later], real])
        keys = jnp.concatenate([open_keys[later], new_keys])
        pool = Pool(take(memory.nodes, later), successors, valid)

        # Prune.
        scores = pool.score(heuristic, for_heuristic)
        kept, exist = strategy.prune(scores, keys, valid)
        nodes = jax.vmap(pool.node)(kept)
        if strategy.shortlist is not None:
            listed, valid = strategy.prune(scores, keys, valid, strategy.shortlist)
            pool, keys = pool.only(listed, valid), keys[listed]

        # Update the answer.
        if accept is not None:
            valid &= pool.score(Scorer(accept), x) > 0
        costs = scores if once else pool.score(cost, for_cost)
        costs = jnp.where(valid, _nan_last(costs), jnp.inf)
        if incumbent is not None:
            late = (t >= incumbent.budget) & (memory.cost < jnp.inf)
            costs = jnp.where(late, jnp.maximum(costs, memory.cost), costs)
        if once and accept is None:  # the best that is kept is the cheapest
            index, cheapest = kept[0], take(nodes, 0)
        else:
            cheapest = pool.node(index := best(costs, valid))
        found, old = (cheapest.output, costs[index]), (memory.output, memory.cost)
        answer = where(costs[index] < memory.cost, found, old)
        seen = Step(pool, keys, costs, selected.output, *answer)
        return _Memory(nodes, exist, closed, *answer), record(seen)

    root = jax.tree.map(jnp.asarray, space.init(context))
    initial = root.output
    if incumbent is not None:
        initial = jax.tree.map(
            lambda a, b: jnp.asarray(b, a.dtype), initial, incumbent.output
        )
    first = _nan_last(jnp.float32(cost.score(for_cost, initial)))
    if accept is not None:
        first = jnp.where(accept(x, initial), first, jnp.inf)
    memory = _Memory(
        nodes=jax.tree.map(lambda a: jnp.stack([a] * strategy.keep), root),
        valid=jnp.arange(strategy.keep) == 0,
        closed=jnp.full(
            (max(strategy.steps, 1), strategy.select), fingerprint(root.output)
        ),
        output=initial,
        cost=first,
    )
    if incumbent is None or accept is not None or record is not _nothing:
        memory, records = meshes.scan(step, memory, jnp.arange(strategy.steps))
    else:
        steps, records = jnp.minimum(incumbent.budget, strategy.steps), None
        memory = meshes.fori_loop(0, steps, lambda t, m: step(m, t)[0], memory)
    return Result(memory.output, memory.cost, initial, first, records)
