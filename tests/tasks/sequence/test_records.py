"""Files with a sequence in each record."""

import ast
import csv
import io
import json

import numpy as np
import pytest

import hcjax
from hcjax._src.run.problems import settings_of
from hcjax._src.tasks.sequence.problem import Sequences
from tests.tasks.sequence.test_formats import parse

TOKENS = [["Zoë", "can't", ",", '"', "a\\b]"], ["it", "ran"]]
TAGS = [["B-X", "O", "O", "O", "O"], ["O", "I-X"]]
ROWS = [
    {"id": str(i), "tokens": words, "ner_tags": tags, "pos_tags": [7] * len(words)}
    for i, (words, tags) in enumerate(zip(TOKENS, TAGS, strict=True))
]


def sheet(spell, delimiter=",", names=("id", "tokens", "ner_tags")):
    rows = [[row["id"], spell(row["tokens"]), spell(row["ner_tags"])] for row in ROWS]
    csv.writer(
        text := io.StringIO(), delimiter=delimiter, lineterminator="\n"
    ).writerows([names, *rows])
    return text.getvalue()


RECORDS = {
    "lines of JSON": "".join(json.dumps(row) + "\n" for row in ROWS),
    "an array": json.dumps(ROWS) + "\n",
    "indented": json.dumps(ROWS, indent=2) + "\n",
    "other names": "".join(
        json.dumps(
            {"text": "raw", "words": r["tokens"], "y": r["ner_tags"], "label": 1}
        )
        + "\n"
        for r in ROWS
    ),
    "Python's lists": sheet(repr),
    "JSON's lists": "A title\n\n" + sheet(json.dumps, ";"),
    "NumPy's arrays": sheet(lambda own: np.array2string(np.array(own), 16), "\t"),
    "NumPy's scalars": sheet(lambda own: str([*np.array(own)])),
    "spans beside tags": "".join(
        json.dumps({"w": r["tokens"], "bio": r["ner_tags"], "pos": r["pos_tags"]})
        + "\n"
        for r in ROWS
    ),
    "spaces": sheet(" ".join, names=("n", "sentence", "labels")),
}


@pytest.mark.parametrize("name", RECORDS)
def test_each_spelling_holds_the_same_sentences_and_takes_predictions(name):
    document = parse(RECORDS[name])
    corpus = document.corpus
    assert document.format == "records" and [*corpus.fields] == ["word"]
    assert corpus.split(corpus.fields["word"]) == TOKENS
    assert corpus.split(corpus.labels) == TAGS

    lines = document.filled([*"abcde,'"]).split("\n")
    again = Sequences(settings_of(label_column="prediction")).parse("f", lines, True)
    assert again.corpus.labels == [*"abcde,'"]
    assert again.corpus.fields == corpus.fields


def test_integer_tags_come_back_as_integers_and_null_is_no_label():
    first = parse('{"tokens": ["a", "b"], "tags": [3, null]}\n')
    assert first.corpus.labels == ["3", None]
    text = '{"tokens": []}\n{"tokens": ["c"]}\n'
    filled = parse(text, **vars(first.layout)).filled(["3"]).splitlines()
    assert [json.loads(line)["prediction"] for line in filled] == [[], [3]]
    filled = parse("words,tags\n\"['a', 'b']\",[0 12]\n").filled(["12", "0"])
    assert ast.literal_eval(
        next(csv.DictReader(io.StringIO(filled)))["prediction"]
    ) == [12, 0]


def test_spaces_around_a_label_are_no_part_of_it():
    record = {"tokens": ["Ada", "met", "Bo"], "labels": ["B-PER ", " O", " "]}
    assert parse(json.dumps(record) + "\n").corpus.labels == ["B-PER", "O", " "]


def test_no_other_list_stands_in_for_labels_that_are_not_there():
    layout = vars(parse(RECORDS["lines of JSON"]).layout)
    assert parse('{"tokens": ["a"], "pos_tags": [7]}\n', **layout).corpus.labels == [
        None
    ]
    text = '{"tokens": ["a"], "space": [true], "box": [[1, 2]]}\n'
    assert parse(text).corpus.labels == [None]


def test_flags_name_the_fields():
    lines = ['{"x": ["a", "b"], "y": [1, 2], "z": ["P", "Q"], "w": 0.5}']
    reader = Sequences(settings_of(label_column="y", weight_column="w"))
    corpus = reader.parse("f", lines, True).corpus
    assert (corpus.labels, corpus.weights.tolist()) == (["1", "2"], [0.5, 0.5])


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("lines of JSON", '{"tokens": ["a"], "ner_tags": [1, 2]}', "1 tokens, but 2"),
        ("lines of JSON", '{"tokens": ["a"], "ner_tags": [[0, 1, "X"]]}', "offsets"),
        ("lines of JSON", '{"tokens": ["a"], "ner_tags": [0.5]}', "or integers"),
        ("lines of JSON", '{"tokens": [null], "ner_tags": [1]}', "null"),
        ("lines of JSON", '{"tokens": ["a"], "ner_t', "not JSON"),
        ("lines of JSON", '{"words": ["a"]}', "'tokens' must hold the tokens"),
        ("Python's lists", "2,x['a'],[1]", "'tokens' must hold the tokens"),
        ("lines of JSON", "3", "must be an object"),
        ("Python's lists", "2,['a' ... 'z'],[1 2 3]", "cut short"),
        ("Python's lists", "2,\"['a', 'b\",[1 2]", "cut short"),
    ],
)
def test_a_bad_record_is_named(good, bad, message):
    line = RECORDS[good].count("\n") + 1
    with pytest.raises(hcjax.InputError, match=f"f:{line}: .*{message}"):
        parse(RECORDS[good] + bad + "\n")


@pytest.mark.parametrize(
    "text",
    ['// mine\n{"tokens": ["a"]}\n', '[[["a", "X"]]]\n', '[["a", "b"], [1, 2]]\n' * 2],
)
def test_other_json_is_refused_as_json(text):
    with pytest.raises(hcjax.InputError, match=r"f:1: (not JSON|a record must be)"):
        parse(text)


def test_a_sheet_of_tokens_may_hold_lists_and_spaces():
    assert parse('word,box,tag\na,"[1, 2]",X\nb,"[3, 4]",Y\n').format == "sheet"
    assert parse("token,label\nHa Noi,B-Place Name\n").format == "sheet"
