import gzip

import numpy as np
import pytest

import hcjax
from hcjax._src.tasks.sequence import documents
from hcjax._src.tasks.sequence.formats.columns import Layout

PIXELS = "\t".join("01" * 64)
SAMPLES = {
    "columns": "Zoë A\nsings B\n\n#tag C\n",
    "conllu": (
        "# text\n1-2\tZoë"
        " sings\t_\t_\t_\t_\t_\t_\t_\t_\n1\tZoë\t_\tA\t_\t_\t2\tx\t_\t_\n"
        "2\tsings\t_\tB\t_\t_\t0\tx\t_\t_\n2.1\tit\t_\tZ\t_\t_\t_\t_\t2:x\t_\n\n"
        "1\tNew York\t_\tC\t_\t_\t0\tx\t_\t_\n"
    ),
    "vw": "A |w Zoë\nB 2 'tag |w sings |x:2 a:3\n\nC tag|w it\n",
    "crfsuite": "A\tw=Zoë\tfirst\nB\tw=sings\tn:0.5\n\nC\tw=it\n",
    "ocr": "".join(
        head.replace(" ", "\t") + f"\t{PIXELS}\t\n"
        for head in ["1 A 2 1 1 0", "2 B -1 1 2 0", "3 C -1 2 1 4"]
    ),
    "nettalk": "1\tim010\tA\t_\n2\tim001\tB\t_\n\n1\tim100\tC\t_\n",
    "protein": "# a header\n\n<>\nG A\nV B\nend\n<>\nT C\n<end>\n",
}
SAVED = {
    "clean": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "no_newline": lambda text: text.rstrip("\n").encode(),
    "blank_runs": lambda text: (
        "\n" + text.replace("\n\n", "\n \t\n\n") + "\n\n"
    ).encode(),
}


def parse(text, format=None, **layout):
    return documents.parse("f", text.split("\n")[:-1], format, Layout(**layout))


@pytest.mark.parametrize("format", SAMPLES)
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_each_format_is_detected_and_read_however_it_was_saved(format, save, tmp_path):
    (tmp_path / "é").write_bytes(save(SAMPLES[format]))
    document = documents.read(tmp_path / "é")
    assert document.format == format
    assert document.corpus.split(document.corpus.labels) == [["A", "B"], ["C"]]
    assert document.corpus.fields == parse(SAMPLES[format]).corpus.fields


@pytest.mark.parametrize("format", ["conllu", "vw", "crfsuite"])
def test_predictions_replace_the_labels_and_nothing_else(format):
    expected = SAMPLES[format].translate(str.maketrans("ABC", "PQR"))
    assert parse(SAMPLES[format]).filled("PQR") == expected


def test_predictions_are_a_last_column():
    text = "-DOCSTART- O\n\na\tX\nb X  \n\n\n"
    assert parse(text).filled("PQ") == "-DOCSTART- O\n\na\tX\tP\nb X Q\n\n\n"


@pytest.mark.parametrize(
    ("format", "text", "filled"),
    [
        ("columns", "a\nb\n", "a\tP\nb\tQ\n"),
        ("vw", "|w a\n't |w b\n", "P |w a\nQ 't |w b\n"),
        ("crfsuite", "\tw=a\n\tw=b\n", "P\tw=a\nQ\tw=b\n"),
        ("nettalk", "1\tim01\n2\tim10\n", "1\tim01\tP\n2\tim10\tQ\n"),
    ],
)
def test_files_without_labels(format, text, filled):
    document = parse(text)
    assert (document.format, document.corpus.labels) == (format, [None, None])
    assert document.filled("PQ") == filled


@pytest.mark.parametrize("format", SAMPLES)
def test_an_empty_file_has_no_tokens(format):
    assert parse("", format).filled([]) == ""


def test_a_hash_is_a_comment_only_where_it_cannot_be_a_row():
    corpus = parse("# id = 1\n#\tA\n#tag\tB\n\n# note\nNew York\tC\n").corpus
    assert corpus.fields == {"word": ("#", "#tag", "New York")}
    assert parse("# A\nb B\n").corpus.labels == ["A", "B"]


def test_docstart_is_a_boundary_without_a_blank_line():
    assert parse("a A\n-DOCSTART- -X- O\nb B\n").corpus.lengths.tolist() == [1, 1]


def test_columns_before_the_label_are_features_and_those_after_are_not():
    corpus = parse("1 a DT 0.5 X x\n2 b NN -1e2 Y y\n", label=4, dense=(3,)).corpus
    assert corpus.fields == {"word": ("a", "b"), "column2": ("DT", "NN")}
    assert (corpus.dense.tolist(), corpus.labels) == ([[0.5], [-100]], ["X", "Y"])


def test_vw_scales_values_and_weights():
    corpus = parse("3 0.5 x|a:2 f:1.5 g city:paris | h |a f\n1 | i\n").corpus
    bag = (("f", 3.0), ("g", 2.0), ("city:paris", 2.0), ("f", 1.0))
    assert corpus.fields == {"a": [bag, ()], "": ["h", "i"]}
    assert (corpus.labels, corpus.weights.tolist()) == (["3", "1"], [0.5, 1])


def test_crfsuite_escapes_and_values():
    document = parse(
        ":\tw=a\\:1\tw=\\\\:2\turl=http://x\tt=12\\:30:-1\tw=:\n", "crfsuite"
    )
    expected = {"w=a:1": 1, "w=\\": 2, "url=http://x": 1, "t=12:30": -1, "w=:": 1}
    assert dict(document.corpus.fields[""][0]) == expected
    assert document.corpus.labels == [":"]
    assert parse(document.filled(["a:\\"]), "crfsuite").corpus.labels == ["a:\\"]


def test_bits_are_dense_features():
    assert parse(SAMPLES["nettalk"]).corpus.dense.tolist() == [
        [0, 1, 0],
        [0, 0, 1],
        [1, 0, 0],
    ]
    assert parse(SAMPLES["ocr"]).corpus.dense.tolist() == [[0, 1] * 64] * 3


@pytest.mark.parametrize(
    ("format", "line", "cause"),
    [
        ("columns", "lonely", "1 columns"),
        ("columns", "#tag", "1 columns"),
        ("columns", "a b c", "3 columns"),
        ("conllu", "2\tb\t_\tX", "not 10"),
        ("conllu", "1\tb\t_\tX\t_\t_\t0\tx\t_\t_", "where 2 should be"),
        ("conllu", "x\tb\t_\tX\t_\t_\t0\tx\t_\t_", "not the ID"),
        ("vw", "A w", "no `|`"),
        ("vw", "A -1 |w a", "weight"),
        ("vw", "A |w a:nan", "not finite"),
        ("crfsuite", "A\tn:1e999", "not finite"),
        ("crfsuite", "A w=a", "no tab"),
        ("ocr", "4\ta\t-1\t3\t1\t0\t1\t0", "not 134"),
        ("ocr", f"4\ta\t-1\t3\t1\t0\t{PIXELS[:-1]}2", "0 or 1"),
        ("nettalk", "2\tim01\tA\t_", "3 features"),
    ],
)
def test_a_bad_line_is_named(format, line, cause):
    number = SAMPLES[format].count("\n") + 1
    with pytest.raises(hcjax.InputError, match=f"^f:{number}: .*{cause}"):
        parse(SAMPLES[format] + line + "\n")


def test_a_dense_cell_must_be_finite():
    with pytest.raises(hcjax.InputError, match="f:2: 'inf' is not a finite"):
        parse("a 1 X\nb inf Y\n", dense=(1,))


def test_other_encodings_must_be_named(tmp_path):
    (tmp_path / "f").write_bytes("a X\nZoë Y\n".encode("latin-1"))
    with pytest.raises(hcjax.InputError, match=r"f:2: .*--encoding"):
        documents.read(tmp_path / "f")
    assert (
        documents.read(tmp_path / "f", encoding="latin-1").corpus.fields["word"][1]
        == "Zoë"
    )


@pytest.mark.parametrize("format", SAMPLES)
def test_damage_gives_a_corpus_or_a_message(format, tmp_path):
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(300):
        content = bytearray(SAMPLES[format].encode())
        for i in rng.integers(min(len(content), 60), size=3):
            content[i : i + rng.integers(3)] = (
                rng.choice(list(b"\t\n :|#-1\\\xff"), rng.integers(3))
                .astype("B")
                .tobytes()
            )
        (tmp_path / "f").write_bytes(content)
        try:
            document = documents.read(tmp_path / "f", format)
        except hcjax.InputError:
            rejected += 1
        else:
            assert document.corpus.lengths.sum() == len(document.corpus.labels)
            document.filled("X" * len(document.corpus.labels))
    assert 0 < rejected < 300


def test_an_empty_last_cell_is_no_label_and_keeps_its_place():
    document = parse("Ada\tN\nNew York\t\nsang\t\n")
    assert document.corpus.labels == ["N", None, None]
    assert document.filled("ABC") == "Ada\tN\tA\nNew York\t\tB\nsang\t\tC\n"


def test_crfsuite_s_weight_is_its_sequence_s():
    text = "@weight:2\n@\ta\nB\tb\n\n\nA\tc\n\nA\td\n@weight:0.5\n"
    corpus = (document := parse(text)).corpus
    assert (corpus.labels, corpus.weights.tolist()) == ([*"@BAA"], [2, 2, 1, 0.5])
    assert document.filled("@BAA") == text
    with pytest.raises(hcjax.InputError, match="f:1: @weight needs a number"):
        parse(text.replace(":2", ":-2"))


@pytest.mark.parametrize("row", [" \tO", "\tO", "  O"])
def test_a_token_may_be_white_space(row):
    corpus = parse(f"a\tO\n{row}\nb\tX\n").corpus
    assert (corpus.fields["word"], corpus.labels) == (("a", " ", "b"), [*"OOX"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a _ O\nb _ B-Old Town\nc _ O\n", "f:2: the label 'B-Old Town' holds a space"),
        ("a O\nb B-Old Town\nc I-Old Town\n", "f:2: the label 'B-Old Town'"),
        ("a O\nOld Town B-LOC\nc O\n", "f:2: .*token or a label holds a space"),
        ("a\tX\nb\nc\tY\n", "f:2: .*--unlabelled"),
        ("we ran\nit is late\nso did the dog\nyes\n", "--format=lines"),
        ("a/DT dog/NN\nit/PRP ran/VBD ./.\n", "f:1: .*word/TAG"),
        ('<?xml version="1.0"?>\n<text/>\n', "f:1: this looks like XML"),
        ("T1\tPER 0 3\tAnn\nR1\tKnows Arg1:T1 Arg2:T1\n", "f:1: .*brat"),
    ],
)
def test_a_refusal_names_the_real_cause(text, message):
    with pytest.raises(hcjax.InputError, match=message):
        parse(text).check_labelled()
