"""The article's experiments, on made-up handwriting."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from experiments.article import cells, report, tables
from tests.test_package import ROOT


@pytest.fixture
def letters(tmp_path):
    """Ten words in each of ten folds."""
    rng, rows = np.random.default_rng(0), []
    glyphs = dict(zip("aebcd", rng.integers(2, size=(5, 128)), strict=True))
    for i in range(100):
        word = ["abc", "bed", "cab", "dec", "ebb"][i // 10 % 5]
        for j, letter in enumerate(word, 1):
            pixels = glyphs[letter] ^ (rng.random(128) < 0.45)
            after = -1 if j == len(word) else len(rows) + 2
            rows.append([len(rows) + 1, letter, after, i, j, i % 10, *pixels])
    (folder := tmp_path / "ocr-letters").mkdir()
    text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    (folder / "letter.data").write_text(text)
    return tmp_path


def test_every_experiment_asks_for_valid_cells_and_is_written(tmp_path, monkeypatch):
    asked = set()

    def train(settings, train, dev, path):
        asked.add(settings)
        return {"train_seconds": 1.0}

    monkeypatch.setattr(cells, "_train", train)
    monkeypatch.setattr(cells, "_measure", lambda model, test, key: {key: len(asked)})
    monkeypatch.setattr(cells.jax, "clear_caches", lambda: None)
    monkeypatch.setattr(cells.predictor, "load", lambda path: None)
    monkeypatch.setattr(cells.Cells, "_data", lambda *_: [None] * 3)
    run = cells.Cells(tmp_path, None, seeds=(0, 1))
    for name, experiment in tables.EXPERIMENTS.items():
        found = {each: [*experiment(run, each)] for each in tables.SETS}
        table = report.markdown({each: rows for each, rows in found.items() if rows})
        assert "`hw_large`" in table and "±" in table, name
    assert {s.algorithm for s in asked} >= {"crf", "ssvm", "cascades", "searn"}


def test_the_quick_mode_runs_and_repeats_no_cell(letters):
    command = [sys.executable, "-m", "experiments.article", "--quick", "--seeds=0"]
    command += [f"--data_dir={letters}", f"--workdir={letters}", "--datasets=hw_large"]
    environment = {**os.environ, "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    done = subprocess.run(
        [*command, "table_2b"],
        cwd=ROOT,
        env=environment,
        check=True,
        capture_output=True,
    )
    assert done.stderr.count(b"Training on") == 1
    entries = json.loads((letters / "table_2b.json").read_text())["hw_large"]
    error, generation, selection = (np.array(e["values"]) for e in entries[:3])
    assert error == pytest.approx(generation + selection) and error.all()
    assert "(7.9)" in (letters / "table_2b.md").read_text()
    assert (letters / "table_2b.png").read_bytes().startswith(b"\x89PNG")


def test_no_test_word_of_the_unseen_split_is_in_training(letters):
    train, _, test = cells.Cells(letters, str(letters))._data("hw_large", "words", 0)
    words = [{*map("".join, d.corpus.split(d.corpus.labels))} for d in (train, test)]
    assert words == [{"bed", "cab", "dec", "ebb"}, {"abc"}]
