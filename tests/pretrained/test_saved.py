"""Saved models that need the extra, on the tiny networks of `tests/saved`."""

import pytest

import hcjax
from hcjax._src.run import storage, training
from tests.saved.test_saved import HERE, assert_as_recorded

NETWORKS = {"frozen": "encoder", "tuned": "encoder", "translate": "t5", "lora": "t5"}
NETWORKS |= {"head": "tagger", "generate": "llama"}


@pytest.mark.parametrize(
    "folder",
    sorted(HERE.glob("*/pretrained/*")),
    ids=lambda p: f"{p.parts[-3]}-{p.name}",
)
def test_a_saved_model_gives_its_outputs_costs_and_confidence(folder, tmp_path):
    network = f"--pretrained={HERE}/checkpoints/{NETWORKS[folder.name]}"
    assert_as_recorded(folder, tmp_path, *[network] * (folder.name != "translate"))


def test_a_warm_start_leaves_an_old_model_s_path_behind():
    old = storage.load(HERE / "2/pretrained/frozen")
    reader = old.changed(pretrained=f"{HERE}/checkpoints/encoder").problem
    assert reader.stage.encoder.source.startswith("/")
    data = reader.read(f"{HERE}/2/pretrained/frozen/input", True)
    assert training.fitted(reader, data).stage.encoder.source == "encoder"


def test_a_model_saved_again_names_no_folder_and_finds_its_encoder(
    tmp_path, monkeypatch
):
    folder = HERE / "2/pretrained/frozen"
    model = hcjax.Estimator.load(folder).set_params(
        pretrained=f"{HERE}/checkpoints/encoder"
    )
    wanted = model.predict(folder / "input")
    model.save(tmp_path / "model")
    assert str(HERE).encode() not in (tmp_path / "model").read_bytes()
    monkeypatch.chdir(tmp_path)
    assert hcjax.Estimator.load("model").predict(folder / "input") == wanted
