"""The files of translation. All that needs a model is in `tests/pretrained`."""

import json

import pytest

from hcjax import InputError
from hcjax._src.run import problems
from hcjax._src.tasks.translate import entries, pairs

TEXTS = [('A "big", red dog.', "Ein großer Hund."), ("[Two] cats; one", "Zwei Katzen")]
ROWS = "".join(f"{a}\t{b}\n" for a, b in TEXTS)
RECORDS = [{"id": 1, "source": a, "target": b} for a, b in TEXTS]
FORMS = {
    "tabs": (ROWS, None),
    "untidy": (
        "\ufeff\n" + ROWS.replace("\t", " \t").replace("\n", "\t\r\n\r\n"),
        None,
    ),
    "header": ("My texts\nSource\tTarget\n" + ROWS, None),
    "sheet": (
        'de,n,en\nEin großer Hund.,1,"A ""big"",\nred dog."\n'
        "Zwei Katzen,2,[Two] cats; one\n",
        "en,de",
    ),
    "lines": ("".join(json.dumps(record) + "\n" for record in RECORDS), None),
    "array": (json.dumps(RECORDS, indent=2), None),
    "nested": (
        "\n".join(json.dumps({"translation": {"de": b, "en": a}}) for a, b in TEXTS),
        "en,de",
    ),
}


def read(path, text, labelled=True, sides=None):
    path.write_bytes(text.encode())
    return pairs.read(str(path), labelled, "utf-8", sides)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read_and_written_back(form, tmp_path):
    text, sides = FORMS[form]
    assert [p[1:] for p in read(tmp_path / "a", text, True, sides)] == TEXTS
    new = ['Er sagt "ja", oft', "Nein"]
    filled = read(tmp_path / "a", text, False, sides).filled(new)
    again = read(tmp_path / "b", filled, True, sides)
    assert [p[1:] for p in again] == [(TEXTS[0][0], new[0]), (TEXTS[1][0], new[1])]


def test_a_table_to_predict_for_gets_the_column_that_it_lacks(tmp_path):
    data = read(tmp_path / "a", "id;Source\n7;one, two\n", labelled=False)
    assert data.filled(["1; 2"]) == 'id;Source;target\n7;one, two;"1; 2"\n'


def test_plain_lines_give_a_translation_each_in_its_place(tmp_path):
    data = read(tmp_path / "a", "one\ttwo\n\nthree\n", labelled=False)
    assert [pair.source for pair in data] == ["one two", "three"]
    assert data.filled(["1 2", "3"]) == "1 2\n\n3\n"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("x\n\ny\tz\n\n\n", None),
        ("x\n\ny\nz\n", "a.en has 3 lines, and .*a.de has 4"),
        ("\n\ny\n", "a.de:1: the target is empty"),
        ("x\nw\ny\n", "a.en:2: the source is empty"),
    ],
)
def test_two_files_side_by_side(target, message, tmp_path):
    (tmp_path / "a.en").write_text("a\n\nb")
    (tmp_path / "a.de").write_text(target)
    arguments = f"{tmp_path}/a.en,{tmp_path}/a.de", True, "utf-8", None
    if message is None:
        assert pairs.read(*arguments).items == [(0, "a", "x"), (2, "b", "y z")]
        return
    with pytest.raises(InputError, match=message):
        pairs.read(*arguments)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tb\nc\n", ":2: 1 tab-separated columns.* two files"),
        ("1\ta\tb\n", ":1: 3 tab-separated columns"),
        ("a\t \n", ":1: the target is empty"),
        ('{"en": "a", "de": "b"}\n', ":1: expected a JSON object with .* --sides"),
        (
            '{"src": "a", "tgt": "b"}\n{"src": "a", "tgt": 3}',
            ":2: the target must be a",
        ),
        ('<?xml version="1.0"?>\n<tmx>\n', "looks like XML"),
    ],
)
def test_a_broken_file_gets_its_line_and_cause(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a", text)


def test_the_terms_that_bear_on_a_text(tmp_path):
    (path := tmp_path / "terms").write_text(
        "Source\tTarget\ndog\tHund\nhot dog\tWurst\n\tKöter\tForbidden\ncat\tKatze\n",
        "utf-8",
    )
    every = entries.read(str(path), "utf-8")

    def terms(text):
        return [entry.target for entry in entries.bearing(every, text)]

    assert terms("A Dog, and cats.") == ["Hund", "Köter"]
    assert terms("A hot-dog") == ["Wurst", "Köter"]
    assert terms("A dog's hot dog") == ["Hund", "Wurst", "Köter"]
    for row in ("dog Hund", "dog\tHund\tmaybe", "dog\t?"):
        path.write_text(f"cat\tKatze\n{row}\n")
        with pytest.raises(InputError, match=":2: expected a source term"):
            entries.read(str(path), "utf-8")


def test_multi30k_is_read_whole(data_dir):
    (parts,) = problems.load("multi30k", data_dir)
    assert [*map(len, parts)] == [29000, 1014, 1000]
