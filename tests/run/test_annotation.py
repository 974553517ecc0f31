"""Plain text in, and offsets into it out."""

import json

import pytest

import hcjax
from hcjax._src.cli.main import main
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
    with pytest.raises(hcjax.InputError, match="'klingon'"):
        tagger.annotate(["Ann sang."], "klingon")
