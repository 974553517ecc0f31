import pytest

import hcjax
from hcjax._src.run.problems import settings_of
from hcjax._src.tasks.sequence.problem import Sequences
from tests.tasks.sequence.test_formats import parse

CLEAN = 'Zoë N B\n, P O\n\n" P O\n'
SHEETS = [
    'sentence_id,token,pos,label\n1,Zoë,N,B\n1,",",P,O\n2,"""",P,O\n',
    'My corpus;;;\n\nSentence #;Word;POS;Tag\nS 1;Zoë;N;B\n;,;P;O\n;;;\nS 2;"""";P;O\n',
    'word\tpos\tner\tnote\nZoë\tN\tB\t\n,\tP\tO\tx\n\t\t\t\n"\tP\tO\t\n',
    ',doc,"sent","text",pos,tag,\n0,a,1,Zoë,N,B,\n1,a,1, ",",P,O,\n2,b,1,"""",P,O,\n',
    'token,feature,class,sentence\nZoë,N,B,7\n\n",",P,O,7\n"""",P,O,3\n',
    'id,form,x,y\n4,Zoë,N,B\n4,",",P,O\n5,"""",P,O\n',
]


@pytest.mark.parametrize("text", SHEETS)
def test_a_sheet_holds_the_same_sentences_and_gets_a_column(text):
    document, clean = parse(text), parse(CLEAN).corpus
    corpus = document.corpus
    assert document.format == "sheet"
    assert (corpus.lengths.tolist(), corpus.labels) == ([2, 1], clean.labels)
    assert corpus.fields == clean.fields

    filled = document.filled(["a,b", "c;d", '"'])
    header = next(line for line in filled.split("\n") if "prediction" in line)
    again = parse(filled, label=max(map(header.count, ",;\t")))
    assert again.corpus.labels == ["a,b", "c;d", '"']
    assert again.corpus.fields["word"] == corpus.fields["word"]


def test_a_sheet_to_predict_for_needs_no_labels():
    corpus = parse("sentence,word,pos\n1,a,N\n2,b,V\n", needed=1).corpus
    assert (corpus.labels, corpus.fields["column2"]) == ([None, None], ("N", "V"))


@pytest.mark.parametrize(
    ("header", "ids"),
    [
        ("id", "12112"),
        ("id", "01001"),
        ("tweet_id", "aabcc"),
        ("sid", "11233"),
        ("n", "77899"),
    ],
)
def test_a_numbering_column_parts_the_sentences(header, ids):
    text = f"{header},word,tag\n" + "".join(f"{i},w,O\n" for i in ids)
    assert parse(text).corpus.lengths.tolist() == [2, 1, 2]


def test_an_empty_row_parts_the_sentences_of_a_document():
    text = "doc_id,word,tag\n1,a,O\n1,b,O\n\n1,c,O\n2,d,O\n"
    assert parse(text).corpus.lengths.tolist() == [2, 1, 1]
    assert parse(text, sentence=0).corpus.lengths.tolist() == [3, 1]


@pytest.mark.parametrize(
    ("header", "token", "label"),
    [
        ("word,pos,chunk,prediction", "a", "c"),
        ("sentence,token,label,pos", "b", "c"),
        ("text,token,gold,prediction", "b", "c"),
        ('Tokens, labels\n"sentence, id",word,pos,entity', "b", "d"),
    ],
)
def test_the_names_say_which_column_is_which(header, token, label):
    corpus = parse(f"{header}\na,b,c,d\n").corpus
    assert (corpus.fields["word"], corpus.labels) == ((token,), [label])


def test_another_sheet_is_read_by_the_first_one_s_names():
    first = parse("sentence,token,pos,tag\n1,a,N,O\n")
    corpus = parse("tag,pos,word\nO,N,a\n", **vars(first.layout)).corpus
    assert (corpus.fields, corpus.labels) == (first.corpus.fields, ["O"])
    with pytest.raises(hcjax.InputError, match="f:1: the model needs a column pos"):
        parse("sentence,token,tag\n1,a,O\n", **vars(first.layout))
    assert [*parse("token,tag\na,O\n", needed=1).corpus.fields] == ["word"]


@pytest.mark.parametrize(
    "text",
    [
        "saya\tEN\nkirim\tEN\n\nform\tID\nitu\tEN\n",
        "text\tPOS\nis\tNEG\ngood\tPOS\n",
        "# the sentence, word, tag\na\tA\nb\tB\n",
    ],
)
def test_a_row_or_a_comment_is_no_header(text):
    assert parse(text).format == "columns"


def test_a_header_of_other_names_needs_the_token_s_column():
    text = "Wort;Art\nein;D\nHund;N\n"
    with pytest.raises(hcjax.InputError, match="f:1: a header is needed"):
        parse(text)
    assert parse(text, token=0).corpus.labels == ["D", "N"]
    text = "Satz\tWort\tArt\n1\tein\tD\n1\tHund\tN\n2\tja\tI\n"
    with pytest.raises(hcjax.InputError, match="f:1: a header is needed"):
        parse(text)
    assert parse(text, token=1).corpus.lengths.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,a", "2 columns, where the header has 3"),
        ("1,,,O", "4 columns"),
        ("1,,O", "column 2 has no token"),
        ('1,",O', "a quote is not closed"),
    ],
)
def test_a_broken_row_is_named(row, message):
    with pytest.raises(hcjax.InputError, match=f"f:3: {message}"):
        parse(f"sentence,word,tag\n1,a,O\n{row}\n1,b,O\n")


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        ("a 2 A\nb 0.5 ?\n", 1),
        ("a A 2\nb ? 0.5\n", 2),
        ("word;tag;w\na;A;2\nb;?;0,5\n", 2),
    ],
)
def test_weights_and_unknown_labels_are_read(text, weight):
    corpus = parse(text, weight=weight, unlabelled="?").corpus
    assert (corpus.labels, corpus.weights.tolist()) == (["A", None], [2, 0.5])
    assert list(corpus.fields) == ["word"]


def test_flags_may_name_the_columns():
    lines = ["Wort\tArt\tGewicht", "ein\tD\t2"]
    flags = {"token_column": "wort", "label_column": "Art", "weight_column": "3"}
    corpus = Sequences(settings_of(**flags)).parse("f", lines, True).corpus
    assert (corpus.labels, corpus.weights.tolist()) == (["D"], [2])
    with pytest.raises(hcjax.InputError, match="--label_column=tag is no number"):
        Sequences(settings_of(label_column="tag")).parse("f", lines, True)
