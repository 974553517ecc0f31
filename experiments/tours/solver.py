"""Reference tours from PyVRP, which are worked out once and kept."""

import logging
import tempfile

import numpy as np
import platformdirs
import xxhash

import hcjax

_GRID = 1e6  # the solver's distances are integers, and the longest is this


def references(instances: np.ndarray, iterations: int) -> np.ndarray:
    """`[B, N]` orders for `[B, N, 2]` cities. The user's cache keeps them."""
    folder = platformdirs.user_cache_path("hcjax") / "tours"
    digest = xxhash.xxh3_64(f"{instances.shape}".encode() + instances.tobytes())
    path = folder / f"pyvrp-{iterations}-{digest.hexdigest()}.npy"
    if not path.is_file():
        text = "solving %d instances, once, for %s"
        logging.getLogger("hcjax").info(text, len(instances), path)
        tours = np.stack([solve(cities, iterations) for cities in instances])
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:  # whole, or not at all
            np.save(fresh := folder / scratch / path.name, tours)
            fresh.replace(path)
    return np.load(path)


def solve(cities: np.ndarray, iterations: int) -> np.ndarray:
    """`[N]`, the best tour that PyVRP finds in so many iterations."""
    try:
        import pyvrp
    except ImportError:
        raise hcjax.InputError(
            "the reference tours need PyVRP: pip install 'pyvrp>=0.14,<0.15'"
        ) from None

    distances = np.linalg.norm(np.float64(cities[:, None]) - cities, axis=-1)
    distances = np.rint(_GRID * distances / distances.max()).astype(int)
    data = pyvrp.ProblemData(
        [pyvrp.Location(*city) for city in cities],
        [pyvrp.Client(i) for i in range(1, len(cities))],
        [pyvrp.Depot(0)],
        [pyvrp.VehicleType()],
        [distances],
        [0 * distances],
    )
    stop = pyvrp.stop.MaxIterations(iterations)
    (route,) = pyvrp.solve(data, stop, collect_stats=False).best.routes()
    return np.array([0, *(visit.idx + 1 for visit in route if visit.is_client())])
