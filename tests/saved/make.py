"""Trains a small model of each task on made-up data, for `test_saved.py`.

    python -m tests.saved.make tests/saved/VERSION

Run it once for each new version of the model file. Older folders never change.
"""

import pathlib
import sys
import tempfile

import numpy as np

from hcjax._src.cli.main import main
from hcjax._src.run import predictor
from tests.cli import test_decoders, test_main, test_structures
from tests.tasks.coreference.made_up import stories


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
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as work:
        train = write(pathlib.Path(work, "data"), 0)
        flags = [*flags.split(), "--confidence", "--steps=2"]
        command = ["train", f"--task={task}", f"--train={train}", f"--workdir={work}"]
        assert not main([*command, *flags])
        model = predictor.load(work)
    keep(model, folder, write)


def keep(model, folder, write):
    # The policy is never wrong on such data, so no other opinion would have a say.
    verdict = model.params["verdict"]
    verdict["weights"] = np.linspace(1, 0.5, len(verdict["weights"]), dtype="f")
    verdict["doubt"] = np.float32(100)
    model.save(folder / "model.hcjax")
    files = [
        f"--input={write(folder / 'input', 1, 4)}",
        f"--model={folder}/model.hcjax",
    ]
    assert not main(["predict", *files, *ASKED, f"--output={folder}/expected.jsonl"])


if __name__ == "__main__":
    for task in sys.argv[2:] or TASKS:
        make(task, pathlib.Path(sys.argv[1], task))
