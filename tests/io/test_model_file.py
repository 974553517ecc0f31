import os
import pickle

import numpy as np
import pytest

import hcjax
from hcjax._src.io import model_file

PARAMS = {"policy": {"w": np.arange(3, dtype="f")}}


@pytest.fixture
def path(tmp_path):
    hcjax.save(tmp_path / "model.hcjax", PARAMS)
    return tmp_path / "model.hcjax"


def test_every_flipped_bit_and_every_cut_is_noticed(path):
    good = path.read_bytes()
    np.testing.assert_array_equal(
        model_file.read(path)["params"]["policy"]["w"], [0, 1, 2]
    )
    damaged = [good[:i] for i in range(len(good))] + [pickle.dumps(PARAMS)]
    for i in range(len(good)):
        damaged += [
            good[:i] + bytes([good[i] ^ 1 << b]) + good[i + 1 :] for b in range(8)
        ]
    for content in damaged:
        path.write_bytes(content)
        with pytest.raises(hcjax.InputError, match=path.name):
            model_file.read(path)


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "VERSION", model_file.VERSION + 1)
        hcjax.save(path, PARAMS)
    with pytest.raises(hcjax.InputError, match="newer"):
        model_file.read(path)


def test_a_failed_save_leaves_the_old_model(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    with pytest.raises(FloatingPointError):
        hcjax.save(path, {"w": np.array([np.nan])})
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(hcjax.InputError, match="No space"):
        hcjax.save(path, {"w": np.ones(2)})
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
