import numpy as np
import pytest

from hcjax._src.run.calibration import Calibration, Curve


def test_the_true_chances_are_recovered():
    rng = np.random.default_rng(0)
    margins = rng.exponential(3, (4000, 4))
    chances = 1 / (1 + np.exp(-0.8 * margins))
    calibration = Calibration.fit(
        margins, (rng.random(margins.shape) < chances).tolist()
    )
    wholes, each = zip(*map(calibration, margins[:200]), strict=True)
    np.testing.assert_allclose(each, chances[:200], atol=0.03)
    assert np.abs(wholes - chances[:200].prod(axis=1)).mean() < 0.02


@pytest.mark.parametrize("right", [[True] * 3, [False] * 3, [True, False, False]])
def test_few_examples_give_a_rising_curve_that_is_never_sure(right):
    margins = np.array([0.0, 1.0, np.inf])
    chances = Curve.fit(margins, np.array(right))(margins)
    assert (np.diff(chances) >= 0).all() and 0.15 < chances[0] <= chances[-1] < 0.85


def test_unknown_labels_do_not_count():
    known = Calibration.fit([[0.0, 5.0], [1.0]], [[False, True], [True]])
    margins = [[0.0, 9.0, 5.0], [3.0], [1.0]]
    assert Calibration.fit(margins, [[False, None, True], [None], [True]]) == known
