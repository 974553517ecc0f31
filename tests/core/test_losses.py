import numpy as np

import hcjax
from hcjax._src.core.losses import vowel_consonant


def test_hamming_counts_weighted_mistakes():
    gold = hcjax.Gold(np.array([0, 1, 2, 2, -1]), np.array([1, 1, 0, 2.5, 0]))
    assert hcjax.tasks.hamming(None, np.array([0, 0, 0, 0, -1]), gold) == 3.5


def test_a_missed_vowel_costs_four_and_a_consonant_two():
    loss = vowel_consonant(["a", "b", "E"])
    gold = hcjax.Gold(np.array([0, 1, 2, 1, 3]), np.ones(5))  # 3 is an unseen label
    assert loss(None, np.array([1, 0, 1, 1, 0]), gold) == 4 + 2 + 4 + 0 + 2
