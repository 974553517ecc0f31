"""How files are read beside a model's own, and what is said of those that puzzle."""

import re

import pytest

from hcjax._src.problem import state
from hcjax._src.run import training
from hcjax._src.run.problems import settings_of
from hcjax._src.tasks.sequence.problem import Sequences

NER = "Ann\tB-PER\nLee\tI-PER\nleft\tO\nOslo\tB-LOC\n.\tO\n\n" * 4
TAGGED = "a\tDT\tX\ndog\tNN\tY\nran\tVB\tX\n\n" * 4
SPACED = "Ha Noi\tN\nla\tV\nthu do\tN\n\n" * 2
TWO_NAMES = "Sentence #,Sentence,Tag\nSentence: 1,a b c,['X' 'Y' 'X']\n"
WORDS = [a + b for a in "bcdfghjklm" for b in ("ax", "ox", "ux", "ix", "ex", "yx")]


def fitted(text, **flags):
    reader = Sequences(settings_of(hash_bits=16, **flags))
    data = reader.parse("f", text.split("\n")[:-1], True)
    problem = training.fitted(reader, data)
    problem.check(data, "train")
    return problem, data


def read(problem, text, use="predict"):
    data = problem.parse("g", text.split("\n")[:-1], use != "predict")
    problem.check(data, use)
    return data


def treebank(feats=("_", "_"), misc=("_", "_"), last="_"):
    rows = zip((1, 2), (2, 0), feats, misc, strict=True)
    return "".join(
        f"{i}\tw\t_\tT{i}\t_\t{f}\t{h}\tx\t{last}\t{m}\n" for i, h, f, m in rows
    )


def test_what_was_understood_is_shown(caplog):
    problem, data = fitted("n;Word;POS;Tag\n1;Ann;N;B-PER\n1;ran;V;O\n2;it;N;\n")
    assert problem.describe(data).split("\n") == [
        "training on 2 sequences and 3 tokens, read as sheet",
        "  columns: the token in 2 (word); features in 3 (pos); the label in 4 (tag);"
        " no features in 1 (n)",
        "  first: Ann/B-PER ran/O",
        "  labels: B-PER (1), O (1); they mark spans, in IOB2; tokens with none: 1",
    ]
    assert not caplog.messages


DOUBTFUL = {
    "'MISC' .first at f:25.*--unlabelled": NER + "x\tMISC\n",
    "but not '0'": NER.replace("\tO", "\t0"),
    "but not 'b-loc', 'b-per'": NER.lower().replace("\to\n", "\tO\n"),
    "but not 'PER-B'": "a\tPER-B\nb\tPER-I\nc\tO\n",
    "no one scheme": NER + "x\tU-PER\ny\tS-PER\n",
    "'b:X'.*I-PER or O is$": "a\tb:X\nc\tO\n",
    "--unlabelled='_'": TAGGED + "cat\tNN\t_\n",
    "heads in column 3": "a _ 2 _\ndog _ 3 _\nran _ 0 _\n",
    "spans by their offsets": 'text,label\nAnn,"[{""start"": 0}]"\n',
    "--unlabelled='NA'": TAGGED + "x\tNN\tNA\n",
    "nearly every label.*--label_column": "".join(f"w\t{w}\n" for w in WORDS[:12]),
    "numbers or ids.*--token_column": "".join(f"s{i}\tw\t{i % 2}\n" for i in range(12)),
    "column 1 seems to hold labels": re.sub(r"(.+)\t(.+)", r"\2\t\1", NER),
    "marks spans.*--label_column=2": re.sub(r"(.+)", r"\1\t-", NER),
    "column 2 marks spans": re.sub(r"(.+)", r"\1\tO", NER) + "a\tB-LOC\tB-PER\n",
    "a feature, and the same": re.sub(r"\t(.)\n", r"\t\1\t\1\n", TAGGED),
    "treebank.*--label_column": "a D 2 det\ndog N 3 subj\nran V 0 root\n",
    "only '_'": "a DT _\ndog NN _\n",
    "seems to be a header": "word tag\na X\nb Y\n",
    "a line seems to be a sentence": "Ann left Oslo .\nBo ran home .\n",
    "whole sentence.*--format=records": "Ann left for Oslo\tB O O B\n",
    "a token seems to be a whole": "Ann ran\tB-PER O\nit ran\tO O\n",
    "column 1 seems to hold ids": "news/a Ann X\nnews/a ran Y\n",
    "sequence of its own": "a\tX\n\nb\tY\n\n" * 11,
    "one sequence.*--sentence_column": "word,tag\n" + "a,X\nb,Y\n" * 101,
    "looks like sentences of word/TAG": "a/DT dog/NN\nit/PRP ran/VBD\n",
    "f:25: a token is only white space": NER + " \tO\n",
    "in quotes": re.sub(r"(\S+)", r'"\1"', NER),
    "'B-PER', 'B-Per' are told apart": NER + "Bo\tB-Per\n",
    "--weight_column": "word,tag,weight\na,X,1\nb,Y,2\n",
}


@pytest.mark.parametrize("warning", DOUBTFUL)
def test_a_doubtful_training_file_gets_one_warning(warning, caplog):
    fitted(DOUBTFUL[warning])
    (message,) = caplog.messages
    assert re.search(warning, message)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (NER + "x\t?\n", {"unlabelled": "?"}),
        (re.sub(r"(.+)", r"\1\t-", NER), {"label_column": "2"}),
        ("Ann N B-NP B-PER\nran V B-VP O\n", {}),
        ("a S\nb E\nc N\nd V\ne I\nf O\n", {}),
        ("a 2 O\ndog 3 B-X\nran 0 O\n", {}),
        ("is\tV\nit\tN\n?\t?\n--\t-\n", {}),
        ("k\t_\nn\tN\no\tOW\nt\tT\n", {}),
        ("so\t_\nwe\t_\nuh\tFILLER\n", {}),
        ("2\tNUM\ndogs\tN\n.\t.\n\n" * 9, {}),
    ],
)
def test_an_ordinary_one_gets_none(text, flags, caplog):
    problem, _ = fitted(text, **flags)
    read(problem, text, "predict" if flags else "evaluate")
    assert not caplog.messages


@pytest.mark.parametrize(
    ("trained", "text", "sequences", "warning"),
    [
        (SPACED, "Da Nang\nla\n\nla\n", [["Da Nang", "la"], ["la"]], None),
        (SPACED, "Da Nang\nthu do\n", [["Da Nang", "thu do"]], None),
        (SPACED, "la V\nHue N\n", [["la", "Hue"]], None),
        (NER, "# a note\nAnn\nleft\n", [["Ann", "left"]], None),
        (NER, "Ann B-NEW\nLee I-NEW\n", [["Ann", "Lee"]], None),
        (NER, "Ann ?\nleft O|B-LOC\n", [["Ann", "left"]], None),
        (NER, "Ann\nleft\nSan Remo\n", [["Ann", "left", "San Remo"]], "--format=words"),
        (
            NER,
            "Ann left .\nBo ran .\n",
            [["Ann", "left", "."], ["Bo", "ran", "."]],
            "=lines",
        ),
        (NER, "text\na b c .\nd e f .\n", [[*"abc."], [*"def."]], None),
        (NER, "id,text\n1,Ann left .\n", [["Ann left ."]], "--format=records"),
        ("1 a X\n2 b Y\n", "b\na\n", [["b", "a"]], None),
        ("text,tags\na b,X Y\n", "id,text\n1,b a\n2,a\n", [["b", "a"], ["a"]], None),
        ("1 a X\n2 b Y\n", "a b .\nb a .\n", [[*"ab."], [*"ba."]], "--format=lines"),
        (TWO_NAMES, TWO_NAMES, [["a", "b", "c"]], None),
        (NER, "a b\nc d e f\n", [[*"ab"], [*"cdef"]], "--format=lines"),
        (NER, "Ann left Oslo\nBo ran home\n", [["Ann", "Bo"]], "shape.*=lines"),
        (NER, "1 Ann\n2 left\n", [["1", "2"]], "shape.*--token_column"),
        (NER, "\n".join(WORDS) + "\n", [WORDS], "never saw most of its tokens"),
        (TAGGED, "a X\ndog Y\n", [["a", "dog"]], "values in column 2 .'X', 'Y'"),
        (TAGGED, "a DT\n" * 5 + "dog nn\n", [["a"] * 5 + ["dog"]], "'nn'"),
        (
            "X\tw=a\nY\tw=b\n",
            "".join(f"\tv={w}\n" for w in WORDS),
            None,
            "its features",
        ),
    ],
)
def test_a_file_to_predict_for(trained, text, sequences, warning, caplog):
    corpus = read(fitted(trained)[0], text).corpus
    if sequences:
        assert [*map(list, corpus.split(corpus.fields["word"]))] == sequences
    assert [bool(re.search(warning or "^$", m)) for m in caplog.messages] == [
        True
    ] * bool(warning)


def test_plain_text_is_written_back_as_columns_with_tabs():
    assert (
        read(fitted(SPACED)[0], "Da Nang\nla\n").filled("PQ") == "Da Nang\tP\nla\tQ\n"
    )
    data = read(fitted(NER)[0], "a b .\n\nc d .\n")
    assert data.filled("PQRSTU") == "a\tP\nb\tQ\n.\tR\n\nc\tS\nd\tT\n.\tU\n\n"


def test_an_empty_list_of_features_is_a_label_unless_all_are_empty():
    problem, data = fitted(treebank(feats=("Case=Nom", "_")), label_column="feats")
    assert data.corpus.labels == ["Case=Nom", "_"]
    assert read(problem, treebank()).corpus.labels == [None, None]


@pytest.mark.parametrize(
    ("misc", "flag", "written"),
    [
        (("NE=B-X|Lang=en", "SpaceAfter=No|NE=O"), "10", ("Gap=No|NE=O", "NE=B-X")),
        (("NE=B-X", "SpaceAfter=No"), "NE", ("Gap=No|NE=O", "NE=B-X")),
        (("B-X", "O|SpaceAfter=No"), "misc", ("Gap=No|O", "B-X")),
    ],
)
def test_spans_in_misc_are_written_back_beside_the_rest(misc, flag, written):
    problem, data = fitted(treebank(misc=misc), label_column=flag)
    assert data.corpus.labels == ["B-X", "O"] and problem.vocabulary.scheme == "iob2"
    assert data.filled(["B-X", "O"]).count("SpaceAfter=No") == 1
    problem = state.restored(Sequences(), state.saved(problem))
    new = read(problem, treebank(misc=("Gap=No", "_")))
    assert new.filled(["O", "B-X"]) == treebank(misc=written)


def test_conll_x_with_second_heads_is_a_treebank_unless_the_model_read_columns():
    text = treebank(misc=("x", "x"), last="0")
    assert fitted(text)[1].corpus.labels == ["T1", "T2"]
    problem, _ = fitted(text, format="columns", label_column="4")
    problem = state.restored(Sequences(), state.saved(problem))
    assert read(problem, text).format == "columns"
