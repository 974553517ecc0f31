"""Plain text in, and offsets into it out."""

import json
import random

import pytest
import spacy

import hcjax
from hcjax._src.cli.main import main
from hcjax._src.io import tokenizer
from hcjax._src.io.prose import Prose
from tests.run.test_estimator import FOLDERS

TEXT = (
    "  Ann Lee didn't go.  🙂 Bo met\r\nher in Oslo\r\n"
    "Ann sang\r\n\r\nthey left\u00a0Oslo!"
)


@pytest.fixture(scope="module")
def tagger():
    X = [["Ann", "Lee", "sang"], ["Bo", "met", "Ann"], ["in", "Oslo", "."]] * 20
    y = [["B-P", "I-P", "O"], ["B-P", "O", "B-P"], ["O", "B-L", "O"]] * 20
    return hcjax.Tagger(algorithm="recurrent").fit(X, y)


def spans_in(value):
    if isinstance(value, dict) and "start" in value:
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from spans_in(each)


@pytest.mark.parametrize("end", ["\r\n", "\n", "\r"])
def test_sentences_end_at_stops_and_at_lines_that_are_not_wrapped(end):
    assert [*map(" ".join, Prose.of(TEXT.replace("\r\n", end), "en").words)] == [
        "Ann Lee did n't go .",
        "🙂 Bo met her in Oslo",
        "Ann sang",
        "they left Oslo !",
    ]


def sentences_of(text, language="en"):
    return [text[s[0][0] : s[-1][1]] for s in Prose.of(text, language).sentences]


@pytest.mark.parametrize(
    ("language", "marked"),  # | is where a sentence ends
    [
        ("en", "She left.| (He stayed.)| [So did we.]| We ate."),
        ("en", 'She left.| "He stayed."| "Why?"| (\'So.\')| We ate.'),
        ("en", '" She left . "| " He stayed . "| ( So . )| We ate .'),
        ("en", "She left.| “He stayed.”| — Why?| ...and so on! :)| We ate."),
        ("en", "She left.|\n- He stayed.|\n* We ate.|\n(so did I)"),
        ("xx", "Se fue.| ¿Y él?| ¡No!| «Bien.»| ¿ Qué ?"),
        ("xx", "Sie ging.| „Er blieb.“| »Warum?«| (Darum.)| Wir aßen."),
        ("xx", "Elle part.| « Il reste. »| « Pourquoi ? »| Nous mangeons."),
        ("zh", "她走了。|「他留下。」|“为什么\uff1f”|我们吃饭。"),
        ("en", "We met\nAda in Oslo."),
        ("en", "She left.|\nWe met\nAda in Oslo."),
        ("en", "We met\nAda in Oslo last week. |She had come by train."),
        ("en", "In town we met Ada\nLovelace and Mr.\nBo, who sang."),
        ("en", "It all came to no more than\n20 pounds, which Ada and\nI paid."),
        ("zh", "我们昨天在奥斯陆\n见到了她。"),
        ("en", "We met Ada|\nBo sang in Oslo|\nAda left"),
        ("en", "We met Ada.|\nBo sang|\nAda left Oslo by train.|\nBo stayed."),
        ("en", "Our trip|\nWe met Ada."),
        ("en", "Oslo|\nAda met us at the station."),
        ("en", "We met|\n \nAda in Oslo."),
    ],
)
def test_where_sentences_end(language, marked):
    wanted = [sentence.strip() for sentence in marked.split("|")]
    assert sentences_of(marked.replace("|", ""), language) == wanted


@pytest.fixture
def rules(monkeypatch):
    """English ones, which a test may change."""
    monkeypatch.setattr(tokenizer, "_rules", lambda _: found)
    (found := spacy.blank("en")).add_pipe("sentencizer")
    return found


@pytest.mark.parametrize("spaced", [True, False])
def test_offsets_need_no_white_space_from_the_tokenizer(rules, spaced):
    def tokenize(text):
        words = text.replace("New York", "New_York").replace(".", " .").split()
        words = [word.replace("_", " ") for word in words]
        return spacy.tokens.Doc(rules.vocab, words, [spaced] * len(words))

    rules.tokenizer = tokenize
    assert Prose.of("\t나는  갔다.\u3000\r\n\r\n New \tYork.", "ko").words == [
        ["나는", "갔다", "."],
        ["New \tYork", "."],
    ]
    with pytest.raises(hcjax.InputError, match=r"drops or changes.*'a_b'"):
        Prose.of("a_b", "ko")


@pytest.mark.parametrize("marks", ["=*", "(", ")!?", "'\"", "🙂😀", "a:.)", "\t\u00a0"])
def test_the_work_on_a_run_of_marks_is_linear(rules, marks):
    read = []
    rules.tokenizer.token_match = lambda text: read.append(len(text))  # at each affix
    read.clear()
    text = "".join(random.Random(0).choices(marks, k=2000))
    words = [word for own in Prose.of(text, "en").words for word in own]
    assert "".join(words) == text.strip()
    assert sum(read) <= 300 * len(text) and max(read, default=0) <= 500


def test_a_long_address_is_one_word():
    address = "https://example.com/" + "a/b?c=1&" * 50 + "d"
    assert Prose.of(f"See {address} now", "en").words == [["See", address, "now"]]


def test_entities_lie_at_their_offsets(tagger):
    empty, found, blank = tagger.annotate(["", TEXT, " \n"])
    assert empty == blank == {"sentences": [], "tokens": [], "entities": []}
    assert all(TEXT[s["start"] : s["end"]] == s["text"] for s in spans_in(found))
    assert found["entities"][0] == {
        "start": 2,
        "end": 9,
        "text": "Ann Lee",
        "type": "P",
    }
    wanted = tagger.predict(Prose.of(TEXT, "en").words)
    assert [t["label"] for t in found["tokens"]] == [y for own in wanted for y in own]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_gives_the_same(tagger, tmp_path, capsys, encoding):
    tagger.save(tmp_path / "model")
    (tmp_path / "in").write_bytes(TEXT.encode(encoding))
    files = [f"--model={tmp_path}/model", f"--input={tmp_path}/in"]
    assert not main(["predict", *files, "--language=en"])
    assert [json.loads(capsys.readouterr().out)] == tagger.annotate([TEXT])


def test_an_entity_in_plain_text_has_its_confidence(tagger, tmp_path, capsys):
    (found,) = tagger.annotate([TEXT], confidence=True)
    wanted = tagger.entities(Prose.of(TEXT, "en").words)
    tagger.save(tmp_path / "model")
    (tmp_path / "in").write_bytes(TEXT.encode())
    files = [f"--model={tmp_path}/model", f"--input={tmp_path}/in"]
    assert not main(["predict", *files, "--language=en", "--confidence"])
    assert json.loads(capsys.readouterr().out) == found

    chances = [entity.pop("confidence") for entity in found["entities"]]
    assert chances == [entity.confidence for own in wanted for entity in own] != []
    assert [found] == tagger.annotate([TEXT])
    assert tagger.annotate([""], confidence=True)[0]["entities"] == []
    unspanned = hcjax.Tagger(effort="quick").fit([["a", "b"]] * 4, [["x", "y"]] * 4)
    with pytest.raises(hcjax.InputError, match="only a tagger's spans"):
        unspanned.annotate(["a b"], confidence=True)


def test_heads_relations_and_clusters_count_through_the_text():
    prose = Prose.of("Ann sang. Bo met her.", "en")
    pair = [{"start": 0, "end": 1, "type": "P"}, {"start": 2, "end": 3, "type": "P"}]
    first = {"tokens": [{"head": 2}, {"head": 0}, {"head": 2}], "entities": pair[:1]}
    second = {
        "tokens": [{"head": h} for h in (2, 0, 2, 2)],
        "entities": pair,
        "relations": [{"head": 0, "tail": 1, "type": "met"}],
    }
    found = prose.annotation(["entities", "relations"], [first, second])
    assert [token["head"] for token in found["tokens"]] == [1, None, 1, 4, None, 4, 4]
    assert [e["text"] for e in found["entities"]] == ["Ann", "Bo", "her"]
    assert found["relations"] == [{"head": 1, "tail": 2, "type": "met"}]


def test_clusters_are_those_of_the_words():
    model = hcjax.Estimator.load(FOLDERS["coreference"])
    model._adopt(
        model._model.changed(algorithm=model._model.problem.settings.policy_name)
    )
    story = json.loads((FOLDERS["coreference"] / "input").read_text().split("\n")[0])
    text = "\n\n".join(map(" ".join, story["sentences"]))
    (found,), (wanted,) = model.annotate([text]), model.predict([story["sentences"]])
    words = text.split()
    assert wanted and [[m["text"] for m in own] for own in found["clusters"]] == [
        [" ".join(words[a : b + 1]) for a, b in own] for own in wanted
    ]


@pytest.mark.parametrize(
    ("task", "cause"),
    [("parse", "noread_tags"), ("entity_relation", "find_spans"), ("grid", "not read")],
)
def test_a_model_that_needs_more_than_words_says_so(task, cause):
    with pytest.raises(hcjax.InputError, match=cause):
        hcjax.Estimator.load(FOLDERS[task]).annotate(["Ann sang."])


def test_bad_arguments(tagger):
    with pytest.raises(hcjax.InputError, match="list of strings"):
        tagger.annotate("Ann sang.")
    with pytest.raises(hcjax.InputError, match=r"texts\[1\].*ud83d.*lone surrogate"):
        tagger.annotate(["Ann sang.", "Bo \ud83d"])
    with pytest.raises(hcjax.InputError, match="'klingon'"):
        tagger.annotate(["Ann sang."], "klingon")
