"""Texts with spans by their offsets, in the spellings of annotation tools."""

import json

import pytest

import hcjax
from hcjax._src.cli.main import main
from hcjax._src.tasks.sequence import documents
from hcjax._src.tasks.sequence.formats import offsets
from hcjax._src.tasks.sequence.formats.columns import Layout

TEXT, SPANS = "Zoë 😀 left New York.", [(0, 3, "PER"), (11, 19, "LOC")]
WORDS = ["Zoë", "😀", "left", "New", "York", "."]
LABELS = ["B-PER", "O", "O", "B-LOC", "I-LOC", "O"]


def named(start, end, kind, spans, listed=False):
    return [{start: a, end: b, kind: [t] if listed else t} for a, b, t in spans]


def studio(spans):
    values = named("start", "end", "labels", spans, listed=True)
    result = [{"from_name": "label", "to_name": "text", "value": v} for v in values]
    guess = [{"result": [{"value": {"start": 6, "end": 10, "labels": ["ORG"]}}]}]
    return {
        "data": {"text": TEXT},
        "annotations": [{"result": result}],
        "predictions": guess,
    }


TOOLS = {
    "doccano": lambda s: {"id": 1, "text": TEXT, "label": s, "Comments": []},
    "doccano's relations": lambda s: {
        "text": TEXT,
        "entities": named("start_offset", "end_offset", "label", s),
    },
    "spaCy's pairs": lambda s: [TEXT, {"entities": s}],
    "Prodigy": lambda s: {
        "text": TEXT,
        "tokens": [{"text": "Zoë", "start": 0, "end": 3, "id": 0}],
        "spans": named("start", "end", "label", s),
        "answer": "accept",
    },
    "Label Studio": studio,
    "a pipeline": lambda s: {
        "text": TEXT,
        "ents": named("start", "end", "entity_group", s),
    },
    "typed with spaces": lambda s: {
        "text": TEXT,
        "label": [[a, b, f" {t} "] for a, b, t in s],
    },
    "lengths": lambda s: {
        "Content": TEXT,
        "Entities": [{"Offset": a, "Length": b - a, "Category": t} for a, b, t in s],
    },
}
FILES = {
    "lines": lambda records: "".join(json.dumps(r) + "\n" for r in records),
    "array": json.dumps,
    "indented": lambda records: json.dumps(records, indent=2, ensure_ascii=False),
}


def read(tmp_path, text):
    (path := tmp_path / "export.json").write_text(text, "utf-8")
    return documents.read(path)


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("tool", TOOLS)
def test_each_spelling_is_read_and_written_back(tool, file, tmp_path):
    records = json.loads(json.dumps([TOOLS[tool](SPANS), TOOLS[tool]([])]))
    data = read(tmp_path, FILES[file](records))
    assert data.inputs == [WORDS] * 2 and data.outputs == [LABELS, ["O"] * 6]

    text = data.filled(["O"] * 6 + LABELS)
    written = (
        [*map(json.loads, text.splitlines())] if file == "lines" else json.loads(text)
    )
    added = [(r[1] if isinstance(r, list) else r).pop("prediction") for r in written]
    assert written == records and added == [[], [*map(list, SPANS)]]
    assert read(tmp_path, text).outputs == data.outputs


def test_spans_that_cut_or_overlap_are_counted(tmp_path, caplog):
    spans = [
        (0, 2, "PER"),
        (11, 14, "ORG"),
        (11, 19, "LOC"),
        (11, 19, "LOC"),
        (3, 4, "X"),
    ]
    records = [{"text": "a", "label": []}, {"text": TEXT, "label": spans}]
    assert read(tmp_path, FILES["lines"](records)).outputs[1] == LABELS
    assert "1 spans cut a token" in caplog.text and "2 spans overlap" in caplog.text
    assert caplog.text.count("at line 2") == 2


def test_a_record_that_nobody_annotated_has_no_labels(tmp_path):
    skipped = studio([]) | {"annotations": [{"result": [], "was_cancelled": True}]}
    records = [TOOLS["Prodigy"](SPANS) | {"answer": "reject"}, {"text": TEXT}, skipped]
    data = read(tmp_path, FILES["lines"]([*records, studio(SPANS)]))
    assert data.outputs == [[None] * 6] * 3 + [LABELS]


@pytest.mark.parametrize("named", [False, True])
def test_only_the_final_annotation_is_read(named, tmp_path, caplog):
    def outputs(key, *records):
        (path := tmp_path / "export").write_text(FILES["lines"](records))
        return documents.read(
            path, "offsets", Layout(key=key if named else None)
        ).outputs

    (right,), (wrong,) = (studio(s)["annotations"] for s in (SPANS, [(0, 10, "ORG")]))
    skipped, task = wrong | {"was_cancelled": True}, {"data": {"review": TEXT}}
    each = [wrong, right | {"ground_truth": True}], [skipped, right], [skipped], []
    found = outputs("annotations", *(task | {"annotations": own} for own in each))
    assert found == [LABELS] * 2 + [[None] * 6] * 2
    assert "1 annotations are not the first" in caplog.text

    final, other = TOOLS["Prodigy"](SPANS), TOOLS["Prodigy"]([(0, 10, "ORG")])
    each = final | {"versions": [other]}, final | {"answer": "reject"}
    found = outputs("spans", *each, {"text": TEXT, "answer": "accept"})
    assert found == [LABELS, [None] * 6, ["O"] * 6]
    parsed = TOOLS["a pipeline"](SPANS) | {"spans": {"sc": other["spans"]}}
    assert outputs("ents", parsed) == [LABELS]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"text": TEXT, "label": [[11, 21, "LOC"]]}, "from 11 to 21, in 20 characters"),
        (
            {
                "text": TEXT,
                "spans": [{"start": 12, "end": 20, "label": "L", "text": "New York"}],
            },
            "not bytes or UTF-16 units",
        ),
        ({"text": TEXT, "label": [[0.5, 3, "PER"]]}, "as whole numbers"),
        ({"text": TEXT, "label": [[0, 3, 1]]}, r"and a type; not \[0, 3, 1\]"),
        ({"text": TEXT, "ents": [{"start": "0", "end": 3}]}, "as whole numbers"),
        ({"text": TEXT, "label": [[0, 3, "B-PER"]]}, "labels a token"),
        ({"label": [[0, 3, "PER"]]}, 'a record needs "text"'),
    ],
)
def test_a_fault_names_its_line(record, cause, tmp_path):
    with pytest.raises(hcjax.InputError, match=f"json:2: .*{cause}"):
        read(tmp_path, FILES["lines"]([TOOLS["doccano"](SPANS), record]))


def test_tokens_keep_their_marks_and_part_unspaced_scripts():
    text = "Zoe\u0308's हिन्दी 北京, 3rd"
    words = [text[a:b] for a, b in offsets.tokens(text)]
    assert words == ["Zoe\u0308", "'", "s", "हिन्दी", "北", "京", ",", "3rd"]


@pytest.mark.slow
def test_a_model_of_offsets_predicts_for_bare_texts(tmp_path, capsys):
    (train := tmp_path / "train").write_text(
        FILES["lines"]([TOOLS["doccano"](SPANS)] * 20)
    )
    (new := tmp_path / "new").write_text('{"text": "left New York."}\n{"text": " "}\n')
    assert not main(
        ["train", f"--train={train}", f"--workdir={tmp_path}/run", "--effort=quick"]
    )
    capsys.readouterr()
    assert not main(["predict", f"--model={tmp_path}/run", f"--input={new}"])
    found = [
        json.loads(line)["prediction"] for line in capsys.readouterr().out.splitlines()
    ]
    assert found == [[[5, 13, "LOC"]], []]
    sure = "predict", f"--model={tmp_path}/run", f"--input={new}", "--confidence"
    assert not main([*sure])
    line = json.loads(capsys.readouterr().out)
    assert (line["text"], line["prediction"]) == ("left New York.", found[0])
    assert [(e["start"], e["end"]) for e in line["entities"]] == [(1, 3)]
