from hcjax._src.problem import doubts


def test_only_values_that_are_nearly_all_different_are_doubted(caplog):
    names = [f"n{i}" for i in range(20)]
    assert not doubts.all_different("f", "label", names[:9], "")
    assert not doubts.all_different("f", "label", names + names[:5], "")
    assert doubts.all_different("f", "label", [*names, "n0"], "see --x")
    assert caplog.messages == [
        "f: nearly every label is different ('n1', 'n2', 'n3', ...); see --x"
    ]


def test_marks_for_missing_are_told_from_labels(caplog):
    doubts.missing_marks("f", ["O", "Nancy", "none", "-", "_", "NNP", "0", "nation"])
    assert not caplog.messages
    marks = ["#N/A", "-", "<UNK>", "?", "NA", "NaN", "None", "n/a", "null"]
    doubts.missing_marks("f", marks * 2, also=["-"])
    assert [m.split("--unlabelled=")[1] for m in caplog.messages] == [*map(repr, marks)]


def test_ids_are_told_from_words():
    for form in ("{}", "{}.5", "s{}", "doc_1-{}", "{:032x}"):
        assert doubts.numbers_or_ids("f", "they", [*map(form.format, range(12))], "")
    assert not doubts.numbers_or_ids("f", "they", ["in", "1999", "B52", "a"] * 5, "")


def test_new_values_are_named_unless_some_are_ordinary(caplog):
    assert not doubts.unseen("f", "the words", ["a", "b"] * 9, {"a"}, share=0.5)
    assert not doubts.unseen("f", "the words", ["b"], {"a"}, share=0.5)
    assert doubts.unseen("f", "the words", ["b"] * 10, {"a"}, share=0.5)
    assert doubts.unseen("f", "the colours", ["a", "b"], {"a"})
    assert caplog.messages == [
        "f: training never saw most of the words",
        "f: training never saw some of the colours ('b')",
    ]


def test_two_spellings_of_one_value_are_named(caplog):
    doubts.twins("f", "the labels", ["1", "10", "1.5", "a", "a"])
    assert not caplog.messages
    for pair in (["1", "1.0"], ["RED", "red"]):
        doubts.twins("f", "the labels", [*pair, "blue"])
        assert f"{pair[0]!r}, {pair[1]!r} are told apart" in caplog.messages[-1]


def test_quotes_around_cells_are_told_from_quotations(caplog):
    doubts.quoted("f", "they", ['" yes "', "no", '"'])
    assert not caplog.messages
    doubts.quoted("f", "they", ["'a'", "'b'"])
    doubts.quoted("f", "they", ["a", '"say ""b"""'])
    assert [m.split("symbol ")[1][0] for m in caplog.messages] == ["'", '"']
