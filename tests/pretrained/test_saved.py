"""Saved models that need the extra, on the tiny networks of `tests/saved`."""

import pytest

from tests.saved.test_saved import HERE, assert_as_recorded

ENCODER = f"--pretrained={HERE}/checkpoints/encoder"


@pytest.mark.parametrize(
    ("name", "flags"), [("frozen", [ENCODER]), ("tuned", [ENCODER]), ("translate", [])]
)
def test_a_saved_model_gives_its_outputs_costs_and_confidence(name, flags, tmp_path):
    assert_as_recorded(HERE / "2/pretrained" / name, tmp_path, *flags)
