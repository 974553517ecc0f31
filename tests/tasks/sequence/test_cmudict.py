import sys

from hcjax._src.tasks.sequence import cmudict


def test_stress_is_the_label_and_not_a_feature(tmp_path):
    (tmp_path / "d").write_text("blorp B L AO1 R P\nablorp(2) AH0 B # made up\n")
    words, corpus = cmudict.read(tmp_path / "d")
    assert words.tolist() == ["blorp", "ablorp"]
    assert corpus.split(corpus.fields["phone"]) == [
        ["B", "L", "AO", "R", "P"],
        ["AH", "B"],
    ]
    assert corpus.split(corpus.labels) == [list("--1--"), list("0-")]


def test_variants_of_a_word_stay_on_one_side():
    entries = cmudict.read(cmudict.locate())
    left, right = cmudict.share(entries, 0, 50), cmudict.share(entries, 50, 100)
    assert (
        len(left.words) + len(right.words)
        == len(entries.words)
        > len(set(entries.words))
    )
    assert not set(left.words) & set(right.words)
    assert "cmudict" not in sys.modules
