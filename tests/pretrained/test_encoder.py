"""Finding an encoder, knowing it again, and keeping its outputs."""

import dataclasses
import importlib.util
import json
import re
import shutil
import tracemalloc

import huggingface_hub
import numpy as np
import pytest

from hcjax import InputError
from hcjax._src.io import padding, spill
from hcjax._src.pretrained import checkpoint, encoder
from hcjax._src.pretrained.encoder import Encoder
from hcjax._src.problem.stage import beside
from tests.pretrained import made_up

TEXTS = made_up.texts([3, 4, 5, 6])


def fit(folder, layers=None):
    return Encoder.fit(str(folder), layers, "word", TEXTS)


def outputs(found, texts=TEXTS, name=None, keep=True):
    return np.vstack([*found(name and str(name), texts, keep)])


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny("bert")[0], tmp_path / "copy")


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


def test_the_outputs_are_standardised(copy):
    rows = outputs(fit(copy))
    np.testing.assert_allclose(rows.mean(axis=0), 0, atol=1e-4)
    assert np.median(rows.std(axis=0)) == pytest.approx(1)


def test_a_text_is_encoded_once_for_each_encoder_and_its_layers(tiny, copy, encoded):
    first, new = outputs(fit(copy)), [["Oslo", "sang"], ["Oslo sang"]]
    assert encoded == TEXTS
    again = fit(tiny("bert")[0])  # another run, and another copy of the files
    np.testing.assert_array_equal(outputs(again), first)
    unkept = outputs(again, new * 2, keep=False)
    np.testing.assert_array_equal(outputs(again, new * 2), unkept)
    outputs(again, new)
    assert encoded == TEXTS + new * 2
    for other in (fit(copy, (1, 1)), fit(tiny("bert", seed=1)[0])):
        assert abs(outputs(other) - first).max() > 0.1


def test_an_interrupted_run_keeps_its_work_and_shows_progress(
    copy, encoded, monkeypatch, caplog, capsys
):
    monkeypatch.setattr(encoder, "_CHUNK", 100)
    found, texts = fit(copy), made_up.texts([9] * 10, seed=1)
    with caplog.at_level("INFO", "hcjax"):
        next(found(None, texts, True))
    assert 0 < len(encoded) - len(TEXTS) < 10 and "0 of 10" in caplog.text
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    outputs(found, texts)
    assert encoded == TEXTS + texts
    shown = capsys.readouterr()
    assert "encoding" in shown.err and not shown.out


def test_a_damaged_store_costs_only_time(copy, own_store, caplog):
    wanted = outputs(found := fit(copy))
    next(own_store.iterdir()).write_bytes(b"no database" * 100)
    np.testing.assert_array_equal(outputs(found), wanted)
    assert "computed again" in caplog.text


def test_memory_does_not_grow_with_the_corpus(copy, monkeypatch):
    monkeypatch.setattr(spill, "_IN_MEMORY", 2**10)
    monkeypatch.setattr(encoder, "_CHUNK", 2**10)
    found, texts = fit(copy), made_up.texts([6] * 100) * 100
    wanted = outputs(found, texts[:100]).astype("f2")
    rows = padding.Rows(np.append(np.arange(59_999), -1).reshape(-1, 6))
    tracemalloc.start()
    gathered = rows.gather(beside(None, found(None, texts, True), 60_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < gathered.nbytes / 4 and not gathered[-1, -1].any()
    np.testing.assert_array_equal(gathered[-200:-100].reshape(600, -1), wanted)


def test_a_moved_folder_is_named_again_and_other_weights_are_refused(tiny, copy):
    wanted, moved = outputs(found := fit(copy)), copy.rename(copy.with_name("moved"))
    with pytest.raises(InputError, match="is gone; name its folder with --pretrained"):
        outputs(found)
    np.testing.assert_array_equal(outputs(found, name=moved), wanted)
    shutil.copy(tiny("bert", seed=1)[0] / "model.safetensors", moved)
    with pytest.raises(InputError, match="has other weights"):
        outputs(found, name=moved)


def test_a_relative_folder_is_found_from_elsewhere(copy, monkeypatch):
    monkeypatch.chdir(copy.parent)
    wanted = outputs(found := fit("copy"))
    monkeypatch.chdir(copy)
    np.testing.assert_array_equal(outputs(found), wanted)


def test_with_no_network_the_cache_serves_or_the_message_says_what_to_fetch(
    copy, tmp_path, monkeypatch, offline
):
    home, commit = tmp_path / "hub" / "models--made--up", "a" * 40
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(home.parent))
    shutil.copytree(copy, home / "snapshots" / commit)
    (home / "refs").mkdir()
    (home / "refs" / "main").write_text(commit)
    wanted = outputs(found := fit("made/up"))
    assert found.revision == fit(f"made/up@{commit}").revision == commit
    (home / "refs" / "main").write_text("b" * 40)  # the model has moved on
    np.testing.assert_array_equal(outputs(found), wanted)
    shutil.rmtree(home)
    with pytest.raises(InputError, match=f"hf download made/up --revision={commit}"):
        outputs(found)
    np.testing.assert_array_equal(outputs(found, name=copy), wanted)
    with pytest.raises(InputError, match=f"those of made/up at revision {commit}"):
        outputs(dataclasses.replace(found, digest="0"), name=copy)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", {"model_type": "gpt2"}, "gpt2, and those supported are BERT"),
        ("config.json", {"hidden_act": "silu"}, "its hidden_act is silu"),
        ("config.json", {"position_embedding_type": "rotary"}, "only absolute"),
        ("config.json", {"num_hidden_layers": 4}, "weights lack encoder.layer.2"),
        ("config.json", {"intermediate_size": 25}, "a file is damaged"),
        ("config.json", {"vocab_size": 5}, "pieces, and its model 5"),
        ("config.json", "{", "a file is damaged"),
        ("config.json", None, "it has no config.json"),
        ("tokenizer.json", "[]", "a file is damaged"),
        ("tokenizer.json", None, "it has no tokenizer.json"),
        ("model.safetensors", "version https://git-lfs", "a file is damaged"),
        ("model.safetensors", None, "it has no model.safetensors"),
    ],
)
def test_a_folder_that_cannot_serve_gets_one_message(copy, name, content, message):
    if isinstance(content, dict):
        content = json.dumps(json.loads((copy / name).read_text()) | content)
    (copy / name).write_text(content) if content else (copy / name).unlink()
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        fit(copy)
    assert str(caught.value).count("--pretrained=") == 1


def test_a_wrong_choice_of_encoder_gets_a_message(tiny, copy, offline, monkeypatch):
    for arguments, message in [
        ([copy, (1, 3)], "has the layers 0 to 2"),
        ([tiny("vit")[0]], "it reads images, and this task has text"),
        ([copy / "config.json"], "is no folder, and no name"),
        (["./missing"], "is no folder, and no name"),
        (["made/up"], "Check the name"),
    ]:
        with pytest.raises(InputError, match=message):
            fit(*arguments)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name != "tokenizers")
    with pytest.raises(InputError, match=re.escape("pip install 'hcjax[pretrained]'")):
        checkpoint.find(str(copy))
