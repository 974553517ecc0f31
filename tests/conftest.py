import gc
import os
import pathlib

import jax
import pytest

from hcjax._src.cli.main import cache_compilations, tune_compiler

# The tests' time goes into compiling small programs.
jax.config.update("jax_disable_most_optimizations", True)
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_parallel_codegen_split_count=1")
tune_compiler()


@pytest.fixture(autouse=True, scope="module")
def fresh_caches():
    """Each compiled program maps memory, and a process may have only so many maps."""
    yield
    jax.clear_caches()
    gc.collect()


@pytest.fixture(scope="session")
def data_dir():
    path = pathlib.Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return str(path)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory, worker_id):
    """Keeps downloads and compiled code out of the user's cache. Workers share it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        cache_compilations()
        yield folder
