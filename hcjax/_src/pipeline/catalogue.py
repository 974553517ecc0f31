"""The named data sets: where their files are, and how they are split."""

import dataclasses
import hashlib
import logging
import pathlib
import tempfile
from collections.abc import Callable
from typing import NamedTuple

import platformdirs

from hcjax._src.core.errors import InputError
from hcjax._src.data import bitmaps, files, formats
from hcjax._src.data.columns import Layout
from hcjax._src.data.formats import Document

_GITHUB = "https://raw.githubusercontent.com"


class Splits(NamedTuple):
    """The parts of a data set."""

    train: Document
    dev: Document | None
    test: Document | None


def _by_file(documents: list[Document]) -> Splits:
    train, *dev, test = documents
    return Splits(train, dev[0] if dev else None, test)


def _by_fold(train_on_first: bool) -> Callable[[list[Document]], Splits]:
    def split(documents: list[Document]) -> Splits:
        (whole,) = documents
        trains = (bitmaps.ocr_folds(whole.lines, whole.corpus) == 0) == train_on_first
        train, test = (
            dataclasses.replace(whole, corpus=whole.corpus.select(chosen))
            for chosen in (trains, ~trains)
        )
        return Splits(train, None, test)

    return split


@dataclasses.dataclass(frozen=True)
class DataSet:
    """Attributes:
    folder: its name under `--data_dir`.
    url: where the files lie upstream.
    files: each one's name, and the SHA-256 of its uncompressed content if known.
    """

    folder: str
    url: str
    files: dict[str, str | None]
    format: str
    split: Callable[[list[Document]], Splits] = _by_file
    layout: Layout = Layout()  # noqa: RUF009


def _handwriting(train_on_first: bool) -> DataSet:
    url, names = "http://ai.stanford.edu/~btaskar/ocr", {"letter.data.gz": None}
    return DataSet("ocr-letters", url, dict(names), "ocr", _by_fold(train_on_first))


def _nettalk(task: str, train: str, test: str) -> DataSet:
    url = f"{_GITHUB}/nkg114mc/rgs-struct/0e2bc4fa3923fa0d91d728a6c72e7dcb69e57b3e/datasets"
    names = {f"nettalk_{task}_train.txt": train, f"nettalk_{task}_test.txt": test}
    return DataSet("nettalk", url, dict(names), "nettalk")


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
    "ewt_pos": DataSet(
        "ud-english-ewt",
        f"{_GITHUB}/UniversalDependencies/UD_English-EWT/15d613d8447b3478787d4c278730a1e48a945efb",
        {
            "en_ewt-ud-train.conllu": "3fb78e2b55482c8ee00caa653af436c88c9e5bc9a73ce26e4ae3ddc79d2b7e7b",
            "en_ewt-ud-dev.conllu": "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6",
            "en_ewt-ud-test.conllu": "e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd",
        },
        "conllu",
    ),
    "wnut_ner": DataSet(
        "wnut17",
        f"{_GITHUB}/leondz/emerging_entities_17/e52a2d2a71ac1a051ca2d532eef28653c5c02603",
        {
            "wnut17train.conll": "731820e13f71af324c6b55a1575ec2ce59fbaa2a0806f8f0400b98d56cd6a7a5",
            "emerging.dev.conll": "e053b752b8155113ca66e7db08af5f2f5f43ab993694e4774f1ec5bad42312d8",
            "emerging.test.annotated": "2aa79b764e56ec9264a1b30fdd9b70195bd00ff400b62edd8f399d5f13c178f0",
        },
        "columns",
    ),
    "danish_ner": DataSet(
        "uner-danish-ddt",
        f"{_GITHUB}/UniversalNER/UNER_Danish-DDT/983c4cdc09f8ece6069d2b692b60dc4b3649ec6e",
        {
            "da_ddt-ud-train.iob2": "a24064c7d27d22b0a7d7baf9035918aac6f120774ef0cd7ef5b00e77e7f8c330",
            "da_ddt-ud-dev.iob2": "3049c10b8523323de5eea5552213f09ef906656775dd8ecaafd95debc5697a0a",
            "da_ddt-ud-test.iob2": "de86e081dccbc58dbab96c22e53b0d42bdfdd074031bf0d5e7569754efd53269",
        },
        "columns",
        layout=Layout(token=1, label=2),
    ),
    "protein": DataSet(
        "protein-qian-sejnowski",
        "https://archive.ics.uci.edu/ml/machine-learning-databases/molecular-biology/protein-secondary-structure",
        {
            "protein-secondary-structure.train": None,
            "protein-secondary-structure.test": None,
        },
        "protein",
    ),
}


def load(name: str, data_dir: str | None = None) -> Splits:
    """Reads a data set from `data_dir`, or else from the user's cache or upstream."""
    if name not in DATA_SETS:
        raise InputError(f"--dataset must be one of {', '.join(DATA_SETS)}, not {name}")
    data = DATA_SETS[name]
    paths = [
        _find(data, f, data_dir) if data_dir else _fetch(data, f) for f in data.files
    ]
    return data.split([formats.read(path, data.format, data.layout) for path in paths])


def _find(data: DataSet, name: str, data_dir: str) -> pathlib.Path:
    folder, plain = pathlib.Path(data_dir, data.folder), name.removesuffix(".gz")
    for path in (folder / plain, folder / f"{plain}.gz"):
        if path.is_file():
            return path
    raise InputError(f"{folder / name}: no such file; fetch it from {data.url}/{name}")


def _fetch(data: DataSet, name: str) -> pathlib.Path:
    path = platformdirs.user_cache_path("hcjax") / "data" / data.folder / name
    if path.is_file():
        return path
    import pooch  # slow to import, and seldom needed

    url = f"{data.url}/{name}"
    logging.getLogger("hcjax").info("downloading %s", url)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            fresh = pathlib.Path(folder, name)
            pooch.HTTPDownloader(timeout=30)(url, str(fresh), None)
            digest = hashlib.sha256(files.read_bytes(fresh)).hexdigest()
            if data.files[name] not in (None, digest):
                raise InputError("its SHA-256 is not the one expected")
            formats.read(fresh, data.format, data.layout)  # never cache an error page
            fresh.replace(path)
    except (OSError, InputError) as error:  # the errors of `requests` are OSErrors
        raise InputError(
            f"could not download {url}: {error}. Fetch it yourself, put it in"
            f" DIR/{data.folder}/, and pass --data_dir=DIR"
        ) from None
    return path
