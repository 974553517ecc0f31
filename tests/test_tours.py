"""The task, the space and the rivals of `experiments.tours`, with no solver."""

import itertools
import sys

import jax
import numpy as np
import pytest

import hcjax
from experiments.tours import problem, rivals, solver
from experiments.tours.space import exchanges
from experiments.tours.task import LENGTH, TASK, Standing, Tour, distances
from hcjax._src.cli import options
from hcjax._src.core.task import observe
from hcjax._src.run import problems
from tests.test_package import ROOT

N = 7
CITIES = np.random.default_rng(0).random((N, 2), "f")
ORDERS = [(0, *rest) for rest in itertools.permutations(range(1, N))]
BEST = np.array(min(ORDERS, key=lambda order: problem.length(CITIES, order)))
SPACE = exchanges(TASK, rivals.NEAREST, top_k=N, width=99, depth=2, starts=2)


def edges(order):
    return frozenset(map(frozenset, itertools.pairwise([*order, order[0]])))


def test_the_task_and_the_space_keep_their_contracts():
    hcjax.check_task(TASK, CITIES, Tour(BEST), runs=1)
    hcjax.check_space(SPACE, CITIES, steps=1)


def test_the_reference_takes_the_best_way_home_that_keeps_to_the_gold_ring():
    @jax.jit
    def ask(here, left):
        state = (BEST, Standing(0, here, left))
        return observe(TASK, CITIES, state).reference(Tour(jax.numpy.asarray(BEST)))

    for order, t in itertools.product(ORDERS[::37], range(1, N)):
        ring = [city for city in BEST if city in order[t:]]
        ways = [np.roll(ring, i)[::way] for i in range(len(ring)) for way in (1, -1)]
        lengths = np.array([problem.length(CITIES, [*order[:t], *w]) for w in ways])
        best = {ways[i][0] for i in np.flatnonzero(lengths < lengths.min() + 1e-6)}
        assert {*np.flatnonzero(ask(order[t - 1], np.isin(range(N), ring)))} == best


def test_the_moves_exchange_two_or_three_edges_and_are_scored_as_they_are_built():
    @jax.jit
    def expand(order):
        moves = SPACE.expand(SPACE.encode(CITIES), hcjax.Node(Tour(order), 1))
        built = jax.vmap(moves.node)(np.arange(len(moves.valid))).output.order
        return built, moves.sum_factors(LENGTH.factors(distances(CITIES))), moves.valid

    for order in ORDERS[5::250]:
        built, scores, valid = map(np.asarray, expand(np.array(order)))
        lengths = [problem.length(CITIES, each) for each in built[valid]]
        np.testing.assert_allclose(scores[valid], lengths, rtol=1e-5)
        own = edges(order)
        near = {edges(other) for other in ORDERS if len(edges(other) - own) <= 3}
        assert {*map(edges, built[valid]), own} == near


def test_two_opt_ends_where_no_stretch_is_worth_turning():
    cities = np.random.default_rng(1).random((20, 2), "f")
    order = [*jax.jit(rivals.two_opt)(distances(cities), np.arange(20)).tolist()]
    assert sorted(order) == [*range(20)]
    for i, j in itertools.combinations(range(21), 2):
        turned = order[:i] + order[i:j][::-1] + order[j:]
        assert problem.length(cities, turned) > problem.length(cities, order) - 1e-5


def test_the_flag_file_gives_settings_of_the_problem(monkeypatch):
    monkeypatch.chdir(ROOT)
    given = options.parse(["train", "--flagfile=experiments/configs/tsp50.flags"])
    assert problems.find(given.settings["task"]) is problem.Tours
    assert problems.settings_of(**given.settings).searches


def test_a_view_keeps_the_tour():
    rng = np.random.default_rng(0)
    views = [problem.view(rng, CITIES, BEST) for _ in range(20)]
    lengths = [problem.length(*view) for view in views]
    np.testing.assert_allclose(lengths, problem.length(CITIES, BEST))
    assert len({cities[0].tobytes() for cities, _ in views}) > N


def test_references_are_kept_by_instances_and_budget(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setitem(sys.modules, "pyvrp", None)
    with monkeypatch.context() as patch:
        patch.setattr(solver, "solve", lambda cities, iterations: BEST)
        solver.references(CITIES[None], 5)
    np.testing.assert_array_equal(solver.references(CITIES[None], 5), [BEST])
    for instances, iterations in [(CITIES[None], 6), (CITIES[None] + 1, 5)]:
        with pytest.raises(hcjax.InputError, match=r"pip install 'pyvrp"):
            solver.references(instances, iterations)


@pytest.mark.parametrize(
    "cities", [[[0, 1]] * 3, [[0, 1, 2]] * 4, [["a", "b"]] * 4, {"x": 1}, 5]
)
def test_what_is_no_list_of_cities_is_refused(cities):
    with pytest.raises(hcjax.InputError, match="4 or more"):
        problem.Tours().encode(cities)


@pytest.mark.parametrize("order", [[0, 1, 2], [0, 1, 2, 2], [1, 2, 3, 4], 0])
def test_what_is_no_tour_is_refused(order):
    with pytest.raises(hcjax.InputError, match="each of 0 to 3 once"):
        problem.Tours().gold(CITIES[:4], order)
