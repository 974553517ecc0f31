"""The caches are private, bounded and checked. Each kind is put to the same tests."""

import itertools
import os
import random
import time

import jax
import numpy as np
import pytest

from hcjax._src.io import caches
from hcjax._src.pretrained import store
from hcjax._src.run import compiled

SIZE, BOUND = 20_000, 230_000


class Files:
    """A `FileCache` with the interface of a `Store`."""

    def __init__(self, name):
        self.cache, self.name = caches.FileCache(caches.folder("files"), BOUND), name

    def get(self, keys):
        found = {key: self.cache.get(self.name + key.hex()) for key in keys}
        return {key: value for key, value in found.items() if value is not None}

    def put(self, values):
        for key, value in values.items():
            self.cache.put(self.name + key.hex(), value)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "hcjax"


@pytest.fixture(params=[Files, store.Store])
def run(request, home, monkeypatch):
    """Does as a new process would with some inputs, and gives those it had to make."""
    monkeypatch.setattr(store, "_BOUND", BOUND)
    hours = itertools.count(time.time_ns() - 10**15, 3600 * 10**9)

    def run(inputs, name="a", size=SIZE):
        monkeypatch.setattr(caches, "STARTED", time.time_ns() - 10**9 + next(ticks))
        cache, made = request.param(name), []
        for i in inputs:
            key, value = bytes([i]), random.Random(f"{name}{i}").randbytes(size)
            found = cache.get([key])
            assert found in ({}, {key: value})
            if not found:
                cache.put({key: value})
                made.append(i)
        then = next(hours)
        for path in files_in(home):  # time passes
            if path.stat().st_mtime_ns >= caches.STARTED - 10**9:
                os.utime(path, ns=(then, then))
        return made

    ticks = itertools.count()
    return run


def files_in(folder):
    return [path for path in sorted(folder.rglob("*")) if path.is_file()]


def flipped(content, rng):
    content = bytearray(content)
    content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
    return content


def cut(content, rng):
    return content[: rng.randrange(len(content))]


def test_the_least_recently_used_go_first(run, home):
    for inputs in ([0, 1, 2], [3, 4, 5], [6, 7, 8]):
        assert run(inputs) == inputs
    assert run([0, 1, 2]) == []
    assert run([0, 1, 2], "b") == [0, 1, 2]
    assert sum(path.stat().st_size for path in files_in(home)) <= BOUND + 4096
    assert run([0, 1, 2], "b") == run([0, 1, 2, 6, 7, 8]) == []
    assert run([3, 4, 5])


def test_a_run_over_the_bound_finds_its_first_part_again(run, home):
    run(range(30), "other")
    assert run(range(30)) == [*range(30)]
    rest = run(range(30))
    assert rest == run(range(30)) == [*range(rest[0], 30)] and rest[0] >= 10
    assert sum(path.stat().st_size for path in files_in(home)) <= BOUND + 4096


@pytest.mark.parametrize("damage", [flipped, cut])
def test_damage_is_never_returned_and_is_mended(run, home, damage):
    rng, noticed = random.Random(0), 0
    run(range(4), size=900)
    sound = {path: path.read_bytes() for path in files_in(home)}
    for _ in range(40):
        for path, content in sound.items():
            path.write_bytes(damage(content, rng))
        noticed += bool(run(range(4), size=900))
        run(range(4), size=900)  # what was read before the damage was met
        assert not run(range(4), size=900)
    assert noticed >= 5


def test_folders_that_were_left_open_are_closed(run, home):
    for path in (home, home / "files", home / "encoded"):
        path.mkdir()
        path.chmod(0o755)
    run([0])
    (path,) = files_in(home)
    assert home.stat().st_mode & 0o777 == path.parent.stat().st_mode & 0o777 == 0o700


def test_without_a_home_a_private_temporary_folder_serves(run, home, caplog):
    home.write_text("not a folder")
    assert run([0], str(home.parent.name)) == [0] and not caplog.text
    assert caches.folder("any").stat().st_mode & 0o777 == 0o700


def test_a_read_only_folder_stays_so(tmp_path):
    (tmp_path / "own").mkdir(0o500)
    caches.FileCache(tmp_path / "own", BOUND).put("key", b"value")
    assert (tmp_path / "own").stat().st_mode & 0o777 == 0o500


def test_the_unchecked_store_of_an_earlier_version_is_removed(home):
    (old := caches.folder("encoded") / "0123-1-2-1.sqlite").touch()
    store.Store("a").put({b"key": b"value"})
    assert not old.exists()


def test_jax_compiles_a_damaged_program_once_more(tmp_path, monkeypatch, recwarn):
    cache, written = caches.FileCache(tmp_path, 10**6), []
    monkeypatch.setattr(compiled, "cache", lambda: cache)
    least = "jax_persistent_cache_min_compile_time_secs"
    before = jax.config.values[least]
    jax.config.update(least, 0)
    try:
        for damage in (None, flipped, cut, None):
            for path in files_in(tmp_path) if damage else ():
                path.write_bytes(damage(path.read_bytes(), random.Random(0)))
            old = [path.read_bytes() for path in files_in(tmp_path)]
            with compiled.installed():
                assert jax.jit(lambda x: x * 3 + 1)(np.int32(2)) == 7
            written.append([path.read_bytes() for path in files_in(tmp_path)] != old)
    finally:
        jax.config.update(least, before)
    assert written == [True, True, True, False] and not recwarn
