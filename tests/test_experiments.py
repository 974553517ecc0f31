"""The tables of the manual, and the article's experiments on made-up handwriting."""

import functools
import importlib
import json
import re
import subprocess
import sys
from unittest import mock

import jax
import numpy as np
import pytest
from absl import app, flags
from absl.testing import flagsaver

from experiments import accuracy, intervals, pages, runs, spans, translation
from experiments.article import __main__ as article
from experiments.article import cells, report, tables
from hcjax._src.cli import options
from tests.test_package import ROOT

PAGE = """# Before \\1

<!-- table text_2 -->
stays
<!-- end -->

<!-- table text -->
| old |
<!-- end -->

After
"""


def git(*words):
    who = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    return subprocess.check_output(["git", *who, *words], cwd=pages.ROOT, text=True)


def edit(text, commit=True):
    (pages.ROOT / "hcjax" / "code.py").write_text(text)
    if commit:
        git("add", "hcjax")
        git("commit", "--no-gpg-sign", "-m", "Edit")


@pytest.fixture
def page(tmp_path, monkeypatch):
    """The one page of a small repository, in which a command has `--publish`."""
    (tmp_path / "hcjax").mkdir()
    (tmp_path / "docs" / "results").mkdir(parents=True)
    (path := tmp_path / "docs" / "results" / "page.md").write_text(PAGE)
    monkeypatch.setattr(pages, "ROOT", tmp_path)
    git("init")
    edit("first")
    monkeypatch.setattr(pages, "_at_start", pages.fingerprint())
    flags.FLAGS.mark_as_parsed()
    with flagsaver.flagsaver(publish=True, workdir=f"{tmp_path}/runs", jobs=2):
        yield path


@pytest.fixture
def trained(monkeypatch):
    """The runs that were made. Each has figures that tell its seed and flags."""
    made = []

    def train(job, seed, path):
        made.append((job, seed))
        path.mkdir(parents=True)
        f1 = 10 * len(job) + int(seed)
        found = {"example_f1": f1, "policy_example_f1": f1 - 5, "peak_gb": 1}
        found |= {"generation_loss": 2, "selection_loss": 3}
        return found | {"train_seconds": 4 + int(seed), "cpu_seconds": 9}

    monkeypatch.setattr(runs, "_train", train)
    return made


def test_a_table_replaces_its_block_and_nothing_else(page):
    with flagsaver.flagsaver(publish=False):
        pages.write("text", "| new |\n")
    assert page.read_text() == PAGE
    for cell in ("first", "\\1"):
        pages.write("text", pages.markdown([cell], [[1.234]]), seeds=[3, 4])
    before, after = PAGE.split("| old |\n")
    commit = git("rev-parse", "--short", "HEAD").strip()
    table = re.escape(
        f"{before}\n| \\1 |\n| --- |\n| 1.23 |\n\n*`text`: commit {commit}"
    )
    origin = r", .* cores, .*, jax \d.*, seeds 3, 4\.\*\n\n"
    assert re.fullmatch(table + origin + re.escape(after), page.read_text())
    with pytest.raises(SystemExit, match="table absent"):
        pages.write("absent", "")


def test_a_figure_is_published_with_its_table(page, tmp_path):
    (tmp_path / "docs" / "figures").mkdir()
    (figure := tmp_path / "plot.png").write_bytes(b"drawn")
    pages.write("text", "| new |\n", figure=figure)
    (link,) = re.findall(r"!\[text\]\((.*)\)", page.read_text())
    assert (page.parent / link).read_bytes() == b"drawn"


def test_an_accuracy_table_sums_up_its_runs(page, trained, monkeypatch):
    row = accuracy.Row("yeast", ("example_f1",), ("Theirs: 65",))
    table = accuracy.Table([row], ("Independent",), "Published")
    monkeypatch.setitem(accuracy.TABLES, "text", table)
    accuracy.main(["", "text"])
    cells = "| `yeast` | example F1 | 21.00 | 16.00 | 21.00 ± 1.00 | 2.00 | 3.00 |"
    assert f"{cells} 6 s (CPU 9 s), 1.0 GB | Theirs: 65 |" in page.read_text()
    assert len(trained) == len(set(trained)) == 2 * 3


def test_runs_are_reused_only_by_their_own_source(page, trained, monkeypatch, capsys):
    for text, count in [("first", 3), ("first", 3), ("second", 6), ("first", 6)]:
        edit(text, commit=False)
        monkeypatch.setattr(pages, "_at_start", pages.fingerprint())
        with flagsaver.flagsaver(publish=False):
            accuracy.main(["", "yeast", "--l2=1"])
        assert len(trained) == count and "21.00 ± 1.00" in capsys.readouterr().out


def test_runs_of_two_commits_are_not_mixed(page, trained, monkeypatch):
    train = runs._train
    runs.folder(("yeast",), "0")
    monkeypatch.setattr(runs, "_train", lambda *run: edit("second") or train(*run))
    with pytest.raises(SystemExit, match="mixed"):
        runs.folder(("yeast",), "1")
    with pytest.raises(SystemExit, match="mixed"):
        pages.write("text", "| new |\n")
    assert page.read_text() == PAGE
    assert [path.parent.name for path in pages.ROOT.rglob("figures.json")] == ["0"]


def test_what_cannot_be_published_is_refused_before_training(page, trained):
    for words in (["yeast"], ["pretrained", "--l2=1"], ["txet"]):
        with pytest.raises(app.UsageError, match=words[-1]):
            accuracy.main(["", *words])
    edit("second", commit=False)
    with pytest.raises(SystemExit, match=r"hcjax/code\.py"):
        accuracy.main(["", "pretrained"])
    assert not trained


def test_the_pages_hold_just_the_tables_that_commands_write(monkeypatch):
    for peer in ("pycrfsuite", "vowpalwabbit", "sklearn", "torch", "transformers"):
        monkeypatch.setitem(sys.modules, peer, mock.Mock())  # none is required
    declared, blocks = [], []
    for path in (ROOT / "experiments").rglob("*.py"):
        if "app.run(main)" in path.read_text("utf-8"):
            name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            declared += importlib.import_module(name).TABLES
    for path in (ROOT / "docs" / "results").glob("*.md"):
        text = path.read_text("utf-8")
        for name, body in pages.BLOCK.findall(text):
            assert re.match(f"\\*`{name}`: .*commit", body.strip().splitlines()[-1])
            blocks.append(name)
        assert not re.search(r"^\||!\[|<!--", pages.BLOCK.sub("", text), re.M), path
    assert sorted(blocks) == sorted(set(declared)) == sorted(declared)


def test_the_flag_files_and_the_flags_that_tables_add_parse():
    declared = accuracy.TABLES.values()
    jobs = [job for t in declared for row in t.rows for job in accuracy.jobs(t, row)]
    jobs += [job for table in spans.TABLES.values() for job in table.values()]
    jobs += [translation.JOB, *((name,) for name in runs.NAMED)]
    for name, *extra in set(jobs):
        options.parse(["train", f"--flagfile={runs.CONFIGS / name}.flags", *extra])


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

    parse = functools.cache(options.parse)
    monkeypatch.setattr(options, "parse", lambda words: parse(tuple(words)))
    monkeypatch.setattr(cells, "_train", train)
    monkeypatch.setattr(pages, "check_source", lambda: None)
    monkeypatch.setattr(cells, "_measure", lambda model, test, key: {key: len(asked)})
    monkeypatch.setattr(cells.jax, "clear_caches", lambda: None)
    monkeypatch.setattr(cells.storage, "load", lambda path: None)
    monkeypatch.setattr(cells.Cells, "_data", lambda *_: [None] * 3)
    run = cells.Cells(tmp_path, None, seeds=(0, 1))
    for name, experiment in tables.EXPERIMENTS.items():
        found = {each: [*experiment(run, each)] for each in tables.SETS}
        table = report.markdown({each: rows for each, rows in found.items() if rows})
        assert "`hw_large`" in table and "±" in table, name
    assert {s.algorithm for s in asked} >= {"crf", "ssvm", "cascades", "searn"}


def test_the_quick_mode_runs_and_repeats_no_cell(letters, monkeypatch, capsys):
    # The true loss needs no training, and has the shape of the table's rows.
    monkeypatch.setattr(
        cells, "QUICK", cells.QUICK | {"algorithm": "recurrent", "steps": 1}
    )
    row = ("LL-Search", *tables._TABLE_2["b"][0][1:])
    monkeypatch.setitem(tables._TABLE_2, "b", [row])
    monkeypatch.setattr(jax, "clear_caches", lambda: None)
    monkeypatch.setattr(pages, "_at_start", pages.fingerprint())
    command = ["article", "--quick", "--seeds=0", "--datasets=hw_large", "table_2b"]
    with flagsaver.flagsaver():
        folders = [f"--data_dir={letters}", f"--workdir={letters}"]
        article.main(flags.FLAGS([*command, *folders]))
    assert capsys.readouterr().err.count("Training on") == 1
    entries = json.loads((letters / "table_2b.json").read_text())["hw_large"]
    error, generation, selection = (np.array(e["values"]) for e in entries)
    assert error == pytest.approx(generation + selection) and error.all()
    assert "(7.9)" in (letters / "table_2b.md").read_text()
    assert (letters / "table_2b.png").read_bytes().startswith(b"\x89PNG")


def test_no_test_word_of_the_unseen_split_is_in_training(letters):
    train, _, test = cells.Cells(letters, str(letters))._data("hw_large", "words", 0)
    words = [{*map("".join, d.corpus.split(d.corpus.labels))} for d in (train, test)]
    assert words == [{"bed", "cab", "dec", "ebb"}, {"abc"}]


def test_the_bootstrap_s_interval_is_that_of_the_paired_differences():
    rng = np.random.default_rng(0)
    first, gains = rng.normal(0, 9, 400), rng.normal(1, 2, 400)
    found = intervals.bootstrap(first, first + gains, lambda total: total / 400)
    wanted = gains.mean() + np.array([-1.96, 1.96]) * gains.std() / 20
    np.testing.assert_allclose(found, wanted, atol=0.02)
