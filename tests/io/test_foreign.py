import pytest

import hcjax
from hcjax._src.io import foreign

KNOWN = {
    "GraphML": '<?xml version="1.0"?>\n<graphml xmlns="urn:x">',
    "GEXF": "<gexf>",
    "XML": "<pairs>\n  <pair>",
    "web page": "\n<!DOCTYPE html>",
    "TACRED": '[\n {"token": ["a"],\n "subj_start": 0}]',
    "DyGIE": '{"ner": [], "sentences": []}',
    "JSON": '{"a": 1}',
    "GML": "graph [\n  node [",
    "DOT": "digraph g {",
    "Pajek": "% made up\n*Vertices 2",
    "LIBSVM": "0,2 1:0.5 7:1",
    "GIZA": "# Sentence pair (1)\na b\nNULL ({ }) x ({ 1 2 })",
    "brat": "T1\tPerson 0 3\tAnn",
    "Label Studio": '[{"result": [{"from_name": "a", "to_name": "b"}]}]',
    "printed Python": "[[('a', 'X'), ('b', 'Y')]]",
    "SVM-hmm": "3 qid:1 1:1 4:1",
    "FASTA": ">one\n" + "GAV" * 9,
    "WebAnno": "#FORMAT=WebAnno TSV 3.3\n1-1\t0-3\tAnn\tPER",
    "word/TAG": "a/DT dog/NN\nit/PRP ran/VBD ./.",
    "bracketed": "( (S (NP (NN a))))",
    "CoNLL-U": "# text = a\n1\ta\t_\tX\t_\t_\t0\troot\t_\t_",
    "CoNLL-2009": "1\ta\ta\ta\tX\tX\t_\t_\t0\t0\tROOT\tROOT\t_\t_",
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_format_takes_the_place_of_a_fault(name):
    lines = KNOWN[name].split("\n")
    with (
        pytest.raises(hcjax.InputError, match=f"f:1: this looks like .*{name}"),
        foreign.explained("f", lines),
    ):
        raise hcjax.InputError("a fault")
    with (
        pytest.raises(hcjax.InputError, match="a fault"),
        foreign.explained("f", lines, [foreign.format_of(lines)]),
    ):
        raise hcjax.InputError("a fault")


@pytest.mark.parametrize(
    "line",
    ["", "graph,id,label", "<s> O", "[ O", "(a b)\tc", "1 2 3", "graph\tg r a f"],
)
def test_an_ordinary_row_is_of_no_known_format(line):
    assert foreign.format_of([line] * 3) is None
