"""A lone surrogate gets a message, wherever it comes in."""

import json

import networkx
import numpy as np
import pandas
import pytest

import hcjax
from hcjax._src.io import files

BAD = "a\ud83d"
GRAPH = networkx.Graph([(0, 1)])
GRAPH.nodes[1]["shows"] = BAD


@pytest.mark.parametrize(
    ("task", "X", "y", "where"),
    [
        ("sequence", [["a"], ["b", BAD]], [["x"], ["x", "y"]], r"X\[1\]"),
        ("sequence", [["a"], ["b"]], [[BAD], ["x"]], r"y\[0\]"),
        ("sequence", [[{"w": BAD, "n": 1}]], [["x"]], r"X\[0\]"),
        ("sequence", [[{BAD: 1.0}]], [["x"]], r"X\[0\]"),
        ("sequence", np.array([["a", BAD]]), [["x", "y"]], "X"),
        ("parse", [[(BAD, "N")]], [[(0, "root")]], r"X\[0\]"),
        ("transduce", ["ab", BAD], ["a", "b"], r"X\[1\]"),
        ("matching", [("a", BAD)], [[(0, 0)]], r"X\[0\]"),
        ("graph", [GRAPH], [["x", "y"]], r"X\[0\]"),
        ("multilabel", pandas.DataFrame({"u": [BAD]}, dtype=object), [["x"]], "X"),
        ("multilabel", np.eye(2), [{"x"}, {BAD}], r"y\[1\]"),
    ],
)
def test_from_python(task, X, y, where):
    with pytest.raises(hcjax.InputError, match=f"^{where}: .*ud83d.*lone surrogate"):
        hcjax.Estimator(task).fit(X, y)


@pytest.mark.parametrize(
    ("task", "record"),
    [
        ("sequence", {"tokens": [BAD], "labels": ["x"]}),
        ("entity_relation", {"tokens": [BAD], "entities": [], "relations": []}),
        ("coreference", {"sentences": [[BAD]], "clusters": []}),
    ],
)
def test_from_json(task, record, tmp_path):
    (tmp_path / "f.jsonl").write_text(json.dumps(record))
    with pytest.raises(hcjax.InputError, match=r"f\.jsonl:1: .*lone surrogate"):
        hcjax.Estimator(task).fit(tmp_path / "f.jsonl")


def test_from_a_list_in_a_cell(tmp_path):
    (tmp_path / "f.csv").write_text(f"u,tags\n1,['x']\n2,{[BAD]}\n")
    with pytest.raises(hcjax.InputError, match=r"f\.csv:3: .*lone surrogate"):
        hcjax.Estimator("multilabel", label_column="tags").fit(tmp_path / "f.csv")


def test_from_an_encoding_that_can_spell_one(tmp_path):
    (tmp_path / "f").write_bytes(f"a\n{BAD}\n".encode("utf-7"))
    with pytest.raises(hcjax.InputError, match=r"f:2: .*lone surrogate"):
        files.read_lines(tmp_path / "f", "utf-7")


def test_one_in_a_field_that_is_only_copied_is_written_back(tmp_path):
    files.write_text(tmp_path / "f", json.dumps({"note": BAD}, ensure_ascii=False))
    assert json.loads((tmp_path / "f").read_text()) == {"note": BAD}
