import pathlib
import runpy

import pytest

import hcjax

pytestmark = pytest.mark.slow
EXAMPLES = pathlib.Path(__file__).parents[1] / "examples"


def test_hc_search_improves_a_tagger_that_lols_trained():
    names = runpy.run_path(str(EXAMPLES / "tagger.py"))
    hcjax.check_task(names["task"], *(a[0] for a in names["sentences"](1, 0)))
    assert names["figures"]["loss"] < 0.6 * names["figures"]["policy_loss"]


def test_imitation_gets_stuck_and_dagger_recovers():
    names = runpy.run_path(str(EXAMPLES / "side_scroller.py"))
    assert names["stuck"]["recurrent"] > 0.4
    assert names["stuck"]["dagger"] == 0


def test_a_cached_decoder_learns_on_each_of_several_seeds():
    names = runpy.run_path(str(EXAMPLES / "decoder.py"))
    assert min(names["right"].tolist()) > 0.95
    assert len({curve[0] for curve in names["curves"].tolist()}) == names["SEEDS"]


def test_planners_recover_the_terrain_and_beat_imitation():
    names = runpy.run_path(str(EXAMPLES / "terrain.py"))
    for name in names["planners"]:
        assert abs(names["prices"][name] - names["HIDDEN"]).max() < 0.5
        assert names["regrets"][name] < names["regrets"]["imitation"] / 4
