"""The named data sets of `--task=sequence`."""

import functools
from typing import Any

from hcjax._src.problem.named import EWT, GITHUB, DataSet, Folder, Splits, at, in_files
from hcjax._src.tasks.sequence import documents
from hcjax._src.tasks.sequence.formats import bitmaps
from hcjax._src.tasks.sequence.formats.columns import Layout


def _sequences(folder: str, url: str, files: dict[str, Any], *how: Any) -> DataSet:
    return in_files(folder, url, files, lambda path: documents.read(path, *how))


def _read_handwriting(train_on_first: bool, folder: Folder) -> list[Splits]:
    """Fold 0 against the other nine."""
    whole = documents.read(folder.find("letter.data.gz"), "ocr")
    trains = (bitmaps.ocr_folds(whole.lines, whole.corpus) == 0) == train_on_first
    return [Splits(whole.select(trains), None, whole.select(~trains))]


def _handwriting(train_on_first: bool) -> DataSet:
    sha256 = "535363d0b7bc34246b1f8731719540f526b6807b12dda5d430d011d160bc7882"
    files = at("http://ai.stanford.edu/~btaskar/ocr", {"letter.data.gz": sha256})
    read = functools.partial(_read_handwriting, train_on_first)
    return DataSet(
        "ocr-letters", files, read, ("hw_large" if train_on_first else "hw_small",)
    )


def _nettalk(task: str, train: str, test: str) -> DataSet:
    url = f"{GITHUB}/nkg114mc/rgs-struct/0e2bc4fa3923fa0d91d728a6c72e7dcb69e57b3e/datasets"
    files = {f"nettalk_{task}_train.txt": train, f"nettalk_{task}_test.txt": test}
    return _sequences("nettalk", url, files, "nettalk")


DATA_SETS = {
    "hw_small": _handwriting(train_on_first=True),
    "hw_large": _handwriting(train_on_first=False),
    "nettalk_stress": _nettalk(
        "stress",
        "bcc182b4675284f711839b25985c7abf226889faa93b38e91bd4ba9f35cd0625",
        "a86b51e9fe7687f7ac0293b4a59af390296f69b6f27bcf2bbc2e284e691acef3",
    ),
    "nettalk_phoneme": _nettalk(
        "phoneme",
        "a3329c7c35d26342af3e5ddb8d7a1aac64093599ef56f2db227b46b32a2ee7c5",
        "34bacca4c8453838b89010189316fd437fc1d5993ba152204ee7a516dab7870e",
    ),
    "ewt_pos": _sequences(*EWT, "conllu"),
    "wnut_ner": _sequences(
        "wnut17",
        f"{GITHUB}/leondz/emerging_entities_17/e52a2d2a71ac1a051ca2d532eef28653c5c02603",
        {
            "wnut17train.conll": "731820e13f71af324c6b55a1575ec2ce59fbaa2a0806f8f0400b98d56cd6a7a5",
            "emerging.dev.conll": "e053b752b8155113ca66e7db08af5f2f5f43ab993694e4774f1ec5bad42312d8",
            "emerging.test.annotated": "2aa79b764e56ec9264a1b30fdd9b70195bd00ff400b62edd8f399d5f13c178f0",
        },
        "columns",
    ),
    "danish_ner": _sequences(
        "uner-danish-ddt",
        f"{GITHUB}/UniversalNER/UNER_Danish-DDT/983c4cdc09f8ece6069d2b692b60dc4b3649ec6e",
        {
            "da_ddt-ud-train.iob2": "a24064c7d27d22b0a7d7baf9035918aac6f120774ef0cd7ef5b00e77e7f8c330",
            "da_ddt-ud-dev.iob2": "3049c10b8523323de5eea5552213f09ef906656775dd8ecaafd95debc5697a0a",
            "da_ddt-ud-test.iob2": "de86e081dccbc58dbab96c22e53b0d42bdfdd074031bf0d5e7569754efd53269",
        },
        "columns",
        Layout(token=1, label=2),
    ),
    "protein": _sequences(
        "protein-qian-sejnowski",
        "https://archive.ics.uci.edu/ml/machine-learning-databases/molecular-biology/protein-secondary-structure",
        {
            "protein-secondary-structure.train": None,
            "protein-secondary-structure.test": "b794c73169bc50c88826b72332653db79415d8cca234ceb7a05232cffb5f2f9d",
        },
        "protein",
    ),
}
