"""Trains a small model of each task on made-up data, for `test_saved.py`.

    python -m tests.saved.make tests/saved/VERSION [NAME ...]

Run it once for each new version of the model file. Older folders never change.
"""

import contextlib
import dataclasses
import functools
import json
import pathlib
import pickle
import shutil
import sys
import tempfile
from unittest import mock

import numpy as np

import hcjax
from hcjax._src.cli.main import main
from hcjax._src.io import model_file
from hcjax._src.run import storage
from tests import toys
from tests.cli import test_decoders, test_main, test_structures
from tests.pretrained.made_up import DICTIONARY, texts
from tests.tasks.coreference.made_up import stories

HERE = pathlib.Path(__file__).parent
PARITY = f"{HERE}/parity.py:Parity"
PICKLED = {"tagger": [["Bo", "met", "they"]], "speller": ["bab", "b"]}
INTERRUPTED = ["--steps=2", "--epochs=3"]


def text(make):
    def write(path, seed, size=40):
        path.write_text(make(size, seed), "utf-8")
        return path

    return write


def images(path, seed, size=20):
    rng = np.random.default_rng(seed)
    masks = rng.integers(2, size=(size, 2, 2)).repeat(4, 1).repeat(4, 2)
    pixels = 150 * masks[..., None] + rng.integers(100, size=(*masks.shape, 3))
    np.savez_compressed(path := f"{path}.npz", images=np.uint8(pixels), masks=masks)
    return path


NEURAL = "--hidden=8 --layers=1 --dropout=0 --learning_rate=0.03 --width=2"
TASKS = {
    "sequence": (lambda p, seed, size=60: test_main.write(p, seed, size=size), ""),
    "grid": (images, "--grid=2x2 --window=0"),
    "graph": (lambda p, seed, size=0: test_structures.write_graphs(p, seed), ""),
    "multilabel": (
        lambda p, seed, size=0: test_structures.write_sets(p, seed),
        "--labels=tag_* --hidden=4 --learning_rate=0.3",
    ),
    "parse": (text(test_decoders.treebank), NEURAL),
    "entity_relation": (text(test_decoders.news), "--width=2"),
    "coreference": (text(stories), "--hidden=4 --learning_rate=0.03 --width=2"),
    "matching": (text(test_decoders.bitext), "--hidden=4 --width=2"),
    "transduce": (text(test_decoders.spellings), NEURAL),
}
ASKED = ["--n_best=3", "--confidence"]


def make(task, folder):
    write, flags = TASKS[task]
    keep(trained(write, f"--task={task}", *flags.split()), folder, write)


def trained(write, *flags, task=None):
    with tempfile.TemporaryDirectory() as work:
        data = [f"--train={write(pathlib.Path(work, 'data'), 0)}"] if write else []
        own = ["--confidence", "--steps=2", f"--workdir={work}"]
        assert not main(["train", *data, *own, *flags])
        return storage.load(work, task)


def keep(model, folder, write, *flags):
    # The policy is never wrong on such data, so no other opinion would have a say.
    if verdict := model.params.verdict:
        weights = np.linspace(1, 0.5, len(verdict.weights), dtype="f")
        params = toys.with_verdict(model.params, weights=weights, doubt=np.float32(100))
        model = dataclasses.replace(model, params=params)
    folder.mkdir(parents=True)
    storage.save(model, folder / "model.hcjax")
    files = [
        f"--input={write(folder / 'input', 1, 4)}",
        f"--model={folder}/model.hcjax",
        f"--output={folder}/expected.jsonl",
    ]
    assert not main(["predict", *files, *ASKED, *flags])


def own(folder):
    """A user's task."""

    def write(path, seed, size):
        path.write_text('{"input": "abba"}\n{"input": "bbab"}\n')
        return path

    task = f"--task={PARITY}"
    keep(trained(None, task, "--folds=1", task=PARITY), folder / "parity", write, task)


def budgeted(folder):
    """A search under a budget, with a learned H on prefixes."""
    write, flags = TASKS["transduce"]
    flags += (
        " --task=transduce --search_budget=2 --search_method=lazy --prefix_heuristic"
    )
    keep(trained(write, *flags.split()), folder, write)


def pickled(folder):
    """Estimators, with what they predict."""
    X = [["Ada", "met", "Bo"], ["they", "sang"]] * 10
    y = [["B-PER", "O", "B-PER"], ["O", "O"]] * 10
    tagger = hcjax.Tagger(calibrate=True, steps=2).fit(X, y)
    small = {"hidden": 8, "layers": 1, "dropout": 0, "learning_rate": 0.03}
    speller = hcjax.Estimator("transduce", algorithm="recurrent", **small)
    speller.fit(["ab", "ba", "abb", "a"] * 5, ["xy", "yx", "xyy", "x"] * 5)
    folder.mkdir(parents=True)
    expected = {}
    for name, model in {"tagger": tagger, "speller": speller}.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        expected[name] = model.predict(PICKLED[name])
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


def interrupted(folder):
    """A run that is stopped within its second module, and the model of a whole one."""
    write, written = model_file.write, []

    def stop(path, content):
        write(path, content)
        written.append(path.name)
        if written.count("2.checkpoint") == 2:
            raise KeyboardInterrupt

    folder.mkdir(parents=True)
    command = ["train", "--train=train", "--checkpoint_seconds=0", *INTERRUPTED]
    with contextlib.chdir(folder), tempfile.TemporaryDirectory() as work:
        test_main.write(pathlib.Path("train"), 0)
        assert not main([*command, f"--workdir={work}"])
        shutil.copy(f"{work}/model.hcjax", "unbroken.hcjax")
        with mock.patch.object(model_file, "write", stop):
            assert main([*command, "--workdir=run"]) == 130


def pretrained(folder):
    """Models on the tiny random networks of `checkpoints`. They need the extra."""
    folder, tagged = folder.absolute(), TASKS["sequence"][0]
    with tempfile.TemporaryDirectory() as work, contextlib.chdir(work):
        shutil.copytree(HERE / "checkpoints", work, dirs_exist_ok=True)
        frozen = trained(tagged, "--pretrained=encoder")
        keep(frozen, folder / "frozen", tagged)
        tuned = trained(tagged, "--pretrained=encoder", "--finetune")
        keep(tuned, folder / "tuned", tagged)
        flags = ["--task=translate", "--pretrained=t5", "--prompt=say", "--width=4"]
        keep(trained(text(pairs), *flags), folder / "translate", text(pairs))
        keep(trained(text(pairs), *flags, "--lora=2"), folder / "lora", text(pairs))
        keep(trained(text(names), "--pretrained=tagger"), folder / "head", text(names))
        flags = ["--task=generate", "--pretrained=llama", "--regex=[01]-[AB]"]
        flags += ["--shots=1", "--lora=2", "--epochs=1", "--search_budget=4"]
        keep(trained(text(codes), *flags), folder / "generate", text(codes))


def names(size, seed):
    label = {"Ada": "B-PER", "Bo": "B-PER", "Lima": "B-LOC", "Oslo": "B-LOC"}
    rows = [[f"{w} {label.get(w, 'O')}\n" for w in x] for x in texts([4] * size, seed)]
    return "\n".join(map("".join, rows))


def codes(size, seed):
    inputs = [" ".join(x) for x in texts([2] * 3 * size, seed)]
    rows = [{"input": x, "output": f"{len(x) % 2}-{'AB'['o' in x]}"} for x in inputs]
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def pairs(size, seed):
    rng = np.random.default_rng(seed)
    texts = [rng.permutation([*DICTIONARY])[: rng.integers(2, 6)] for _ in range(size)]
    rows = (f"{' '.join(t)}\t{' '.join(map(DICTIONARY.get, t))}\n" for t in texts)
    return "".join(rows)


OTHERS = {f.__name__: f for f in (own, budgeted, pickled, interrupted, pretrained)}

if __name__ == "__main__":
    for name in sys.argv[2:] or [*TASKS, *OTHERS]:
        maker = OTHERS.get(name, functools.partial(make, name))
        maker(pathlib.Path(sys.argv[1], name))
