import pytest

import hcjax
from tests.data.test_formats import parse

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
    corpus = parse("sentence,word,pos\n1,a,N\n2,b,V\n", features=1).corpus
    assert (corpus.labels, corpus.fields["column2"]) == ([None, None], ("N", "V"))


def test_a_header_of_other_names_needs_the_token_s_column():
    text = "Wort;Art\nein;D\nHund;N\n"
    with pytest.raises(hcjax.InputError, match="f:1: a header is needed"):
        parse(text)
    assert parse(text, token=0).corpus.labels == ["D", "N"]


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
        ("word,tag,w\na,A,2\nb,?,.5\n", 2),
    ],
)
def test_weights_and_unknown_labels_are_read(text, weight):
    corpus = parse(text, weight=weight, unlabelled="?").corpus
    assert (corpus.labels, corpus.weights.tolist()) == (["A", None], [2, 0.5])
    assert list(corpus.fields) == ["word"]
