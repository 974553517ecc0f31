import collections
import unicodedata

import numpy as np

from hcjax._src.io import features
from hcjax._src.io.corpus import Corpus
from hcjax._src.io.features import Featurizer, templates


def corpus(*sentences):
    cells = [cell for sentence in sentences for cell in sentence]
    return Corpus(
        np.array([len(s) for s in sentences]), [None] * len(cells), {"w": cells}
    )


def fit(data, window=None, affixes=None, shape=None, bits=24):
    return Featurizer.fit(data, templates(data, window, affixes, shape), bits)


SHAPES = {"The": "Xx", "the": "x", "cat": "x", "Élan": "Xx", "B-52s": "X-9x", "a": "x"}


def plain_features(words, t):
    at = lambda offset: words[t + offset] if 0 <= t + offset < len(words) else None  # noqa: E731
    lower = words[t].lower()
    found = {("form", words[t])}
    found |= {("lower", o, at(o) and at(o).lower()) for o in range(-2, 3)}
    found |= {("shape", o, SHAPES.get(at(o))) for o in range(-1, 2)}
    sizes = range(1, min(len(lower), 4) + 1)
    return (
        found | {("+", lower[:n]) for n in sizes} | {("-", lower[-n:]) for n in sizes}
    )


def test_tokens_share_a_row_exactly_where_they_share_a_feature():
    rng = np.random.default_rng(0)
    sentences = [
        rng.choice(list(SHAPES), rng.integers(1, 6)).tolist() for _ in range(20)
    ]
    data = corpus(*sentences)
    ids, values = fit(data)(data)
    rows = [set(row) - {0} for row in ids.tolist()]
    plain = [plain_features(words, t) for words in sentences for t in range(len(words))]
    assert values is None
    assert [[len(a & b) for a in rows] for b in rows] == [
        [len(a & b) for a in plain] for b in plain
    ]


def test_an_unseen_feature_has_no_row():
    featurizer = fit(corpus(["a"]), window=0, affixes=0, shape=False)
    assert featurizer(corpus(["a", "b"]))[0].tolist() == [[1], [0]]


def test_composed_and_decomposed_accents_are_one_word():
    composed, decomposed = (
        corpus([unicodedata.normalize(f, "Élan")]) for f in ("NFC", "NFD")
    )
    featurizer = fit(composed)
    np.testing.assert_array_equal(featurizer(composed)[0], featurizer(decomposed)[0])


def test_bags_are_taken_as_they_are_unless_asked():
    data = corpus([(("a", 2.0), ("bb", 1.0)), "a", ()])
    ids, values = fit(data)(data)
    assert values.tolist() == [[2, 1, 0, 0], [1, 0, 0, 0], [0] * 4]  # a round width
    assert ids[0, 0] == ids[1, 0] != ids[0, 1]
    ids, values = fit(data, window=1, affixes=2)(data)
    assert collections.Counter(values[1][ids[1] > 0].tolist()) == {1: 4, 2: 1}


def test_hash_bits_bound_the_table():
    assert len(fit(corpus([str(i) for i in range(500)]), bits=5).hashes) == 32


def test_hashes_never_change():
    # Saved models hold them.
    hashes = fit(corpus(["Ab1"]), window=0, affixes=1).hashes
    assert hashes.tolist() == [4680597, 5314148, 5922529, 12130756, 15474586]


def test_remembered_words_change_no_row(monkeypatch):
    words = ["Ann", "met", "a", "", "Zoe\u0308", "new\nline", "Ann", "42"]
    whole = Corpus(np.array([3, 1, 4]), [None] * 8, {"word": words})
    featurizer = Featurizer.fit(whole, templates(whole, None, None, None))
    monkeypatch.setattr(features, "_REMEMBERED", 0)
    wanted = featurizer(whole)
    monkeypatch.setattr(features, "_REMEMBERED", 8)
    for known in (["met", "other", "Zoë"], words, [*"uvwxyz"]):
        featurizer(corpus(known))
        np.testing.assert_equal(featurizer(whole), wanted)
        assert len(featurizer._memory["word"]) <= 2 * 8 + 1
