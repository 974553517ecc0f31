"""The named data sets: where their files are, and how they are split."""

import functools
import pathlib
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

import platformdirs

from hcjax._src.core.errors import InputError
from hcjax._src.io import downloads
from hcjax._src.run import splits
from hcjax._src.run.splits import Folder, Splits
from hcjax._src.tasks.matching import bitexts
from hcjax._src.tasks.parse import treebanks
from hcjax._src.tasks.sequence.formats.columns import Layout
from hcjax._src.tasks.transduce import strings

_GITHUB = "https://raw.githubusercontent.com"
_LINQS = "https://linqs-data.soe.ucsc.edu/public/lbc"
_PLANETOID = (
    f"{_GITHUB}/kimiyoung/planetoid/af6abf468a772cc055bec88c52e4d6f51b7c37e3/data"
)
_MULAN = f"{_GITHUB}/tsoumakas/mulan/43f6389095ad71984264db4387a8074b22bc7d4a/data/multi-label"


class DataSet(NamedTuple):
    """Attributes:
    task: that it is for.
    folder: its name under `--data_dir`.
    files: each one's address, and the SHA-256 of its uncompressed content if known.
    read: gives its one split, or those of a cross-validation.
    """

    task: str
    folder: str
    files: dict[str, str | None]
    read: Callable[[Folder], list[Splits]]


def _at(url: str, files: dict[str, Any]) -> dict[str, str | None]:
    return {f"{url}/{name}": sha256 for name, sha256 in files.items()}


def _sequences(folder: str, url: str, files: dict[str, Any], *how: Any) -> DataSet:
    read = functools.partial(splits.sequences, list(files), how)
    return DataSet("sequence", folder, _at(url, files), read)


def _handwriting(train_on_first: bool) -> DataSet:
    files = _at("http://ai.stanford.edu/~btaskar/ocr", {"letter.data.gz": None})
    read = functools.partial(splits.handwriting, train_on_first)
    return DataSet("sequence", "ocr-letters", files, read)


def _nettalk(task: str, train: str, test: str) -> DataSet:
    url = f"{_GITHUB}/nkg114mc/rgs-struct/0e2bc4fa3923fa0d91d728a6c72e7dcb69e57b3e/datasets"
    files = {f"nettalk_{task}_train.txt": train, f"nettalk_{task}_test.txt": test}
    return _sequences("nettalk", url, files, "nettalk")


def _mulan(name: str, train: str, test: str, labels: str) -> DataSet:
    files = {
        f"{name}-train.arff": train,
        f"{name}-test.arff": test,
        f"{name}.xml": labels,
    }
    read = functools.partial(splits.mulan, list(files))
    return DataSet("multilabel", f"mulan-{name}", _at(f"{_MULAN}/{name}", files), read)


def _examples(
    task: str, format: Any, folder: str, url: str, files: dict[str, Any]
) -> DataSet:
    read = functools.partial(splits.examples, list(files), format)
    return DataSet(task, folder, _at(url, files), read)


def _g2p(language: str, *sha256s: str) -> DataSet:
    url = (
        f"{_GITHUB}/sigmorphon/2021-task1/821bcdece5a47820872215969f275004b0abe80c/data"
    )
    names = [f"medium/{language}_{part}.tsv" for part in ("train", "dev", "test")]
    files = dict(zip(names, sha256s, strict=True))
    return _examples("transduce", strings, "sigmorphon2021-g2p", url, files)


_EWT = (
    "ud-english-ewt",
    f"{_GITHUB}/UniversalDependencies/UD_English-EWT/15d613d8447b3478787d4c278730a1e48a945efb",
    {
        "en_ewt-ud-train.conllu": "3fb78e2b55482c8ee00caa653af436c88c9e5bc9a73ce26e4ae3ddc79d2b7e7b",
        "en_ewt-ud-dev.conllu": "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6",
        "en_ewt-ud-test.conllu": "e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd",
    },
)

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
    "ewt_pos": _sequences(*_EWT, "conllu"),
    "wnut_ner": _sequences(
        "wnut17",
        f"{_GITHUB}/leondz/emerging_entities_17/e52a2d2a71ac1a051ca2d532eef28653c5c02603",
        {
            "wnut17train.conll": "731820e13f71af324c6b55a1575ec2ce59fbaa2a0806f8f0400b98d56cd6a7a5",
            "emerging.dev.conll": "e053b752b8155113ca66e7db08af5f2f5f43ab993694e4774f1ec5bad42312d8",
            "emerging.test.annotated": "2aa79b764e56ec9264a1b30fdd9b70195bd00ff400b62edd8f399d5f13c178f0",
        },
        "columns",
    ),
    "danish_ner": _sequences(
        "uner-danish-ddt",
        f"{_GITHUB}/UniversalNER/UNER_Danish-DDT/983c4cdc09f8ece6069d2b692b60dc4b3649ec6e",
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
            "protein-secondary-structure.test": None,
        },
        "protein",
    ),
    "scene": DataSet(
        "grid",
        "stanford-background",
        {"http://dags.stanford.edu/data/iccv09Data.tar.gz": None},
        splits.scene,
    ),
    "webkb": DataSet("graph", "webkb", {f"{_LINQS}/WebKB.tgz": None}, splits.webkb),
    "cora": DataSet(
        "graph",
        "cora",
        dict.fromkeys(
            [
                f"{_LINQS}/cora.tgz",
                f"{_PLANETOID}/ind.cora.allx",
                f"{_PLANETOID}/ind.cora.tx",
            ]
        ),
        splits.cora,
    ),
    "yeast": _mulan(
        "yeast",
        "e759dc991ff54694a4ff9c4314f3be0d6fd2b1994a4b563f57e416394c6aebbd",
        "4aaac102bff9669a765bf0b378602e5cc8c3b181048282e2f003117b496d552a",
        "c3056cc26444b5158b1588d1b73bec9c45429e10f0957ad085903423cb81f247",
    ),
    "mulan_scene": _mulan(
        "scene",
        "b53ba93bdf412de922e3960389bcee24744fa3e872ce610511fc1d750888b64d",
        "ea38d20296b3ff7e220f477a3b802a9bcb2d768881fe6ee163efbc97ea527a42",
        "55d8b247b949ad5c52e5a73d8c6775ec6e5469ce9682465b45b333b68ee4bcc5",
    ),
    "bibtex": _mulan(
        "bibtex",
        "8dcc9de6e0b2cebaec8c1f4fac78431adeeb73cfd3ab879b530a66d366e59174",
        "9b03329cde64d3f994bdf7fbbac3f3b10fe185c311cb9ae725475f59c7f3f922",
        "08fe20013c1e75dcf1888c185f5187c95e76495b8518ce289b4d3afce38d1232",
    ),
    "ewt_parse": _examples("parse", treebanks, *_EWT),
    "wolof_parse": _examples(
        "parse",
        treebanks,
        "ud-wolof-wtb",
        f"{_GITHUB}/UniversalDependencies/UD_Wolof-WTB/575a3ab64619a91de9950f01afb7c9f2d8cd28c4",
        {
            "wo_wtb-ud-train.conllu": "206e6579debb4f6d1c333edf6cce00d74da298390f98046cc04ba5a9210d832d",
            "wo_wtb-ud-dev.conllu": "fb4c74f866805d3ba5c42616e5643c1021e23fa44b35971526355122107b8c06",
            "wo_wtb-ud-test.conllu": "4e9dd202909447c914cbb38ced7d890482d0ac2794b8789f61440c6818f3bdb7",
        },
    ),
    "conll04": DataSet(
        "entity_relation",
        "conll04",
        {
            "https://cogcomp.seas.upenn.edu/Data/ER/conll04.corp": None,
        },
        splits.conll04,
    ),
    "xlwa_es": _examples(
        "matching",
        bitexts,
        "xl-wa",
        f"{_GITHUB}/SapienzaNLP/XL-WA/f5c9ea26daa4e53e5f3fa133a45e1bede1db816d/data",
        {
            "es/train.tsv": "fa45c84995be20e4e892c2367c550d1cb00eb353ab4b60ef5ad559a4f7cd88bc",
            "es/dev.tsv": "3002d91e64d9e51e757316270c57bfcb5466f0a168988f6b500232e24c94529f",
            "es/test.tsv": "ed58830737e510299abc69df81fc922c4ae321a327f9eacd166f63bf995dba5e",
        },
    ),
    "g2p_french": _g2p(
        "fre",
        "e9de4f5125d2478e50506c5ed278f69d5fb17d8d213f99f845305c24e28a55c2",
        "3b42f14f318367dd94faa6d59e8fafabd845a3998800b6ce71a7c67e999490da",
        "6202c2b7b8d5fbd76a4d40373f9564a9946671dab617438b534bd47c64071c92",
    ),
    "g2p_dutch": _g2p(
        "dut",
        "08d327412cbf809a4cf894e015975d91588a38e8e05fb86450f42a4a38e534b8",
        "77a896e9510b6ebc610a9bc6a1bf32a06bc85489e9056caf77d996bb107318aa",
        "eb31a13e8f797f1bda23194689805c8ea0cd6960e86f739d1e818f1815c287ae",
    ),
}


def find(name: str | None) -> DataSet:
    """The set of a name."""
    if name not in DATA_SETS:
        raise InputError(f"--dataset must be one of {', '.join(DATA_SETS)}, not {name}")
    return DATA_SETS[name]


def load(name: str, data_dir: str | None = None) -> list[Splits]:
    """Reads a data set from `data_dir`, or else from the user's cache or upstream."""
    data = find(name)
    home = pathlib.Path(data_dir or platformdirs.user_cache_path("hcjax") / "data")
    # Two sets may share a folder of `data_dir`, but each is fetched whole.
    folder = home / (data.folder if data_dir else name)
    if not data_dir and not folder.is_dir():
        _fetch(data, folder)
    return data.read(Folder(folder, list(data.files)))


def _fetch(data: DataSet, folder: pathlib.Path) -> None:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
            (fresh := pathlib.Path(temporary, data.folder)).mkdir()
            for url, sha256 in data.files.items():
                downloads.fetch(url, sha256, fresh)
            data.read(Folder(fresh, list(data.files)))  # never cache an error page
            fresh.replace(folder)
    except (OSError, InputError) as error:
        raise InputError(
            f"could not download the data: {error}. Fetch {' and '.join(data.files)}"
            f" yourself, put the files in DIR/{data.folder}/, and pass --data_dir=DIR"
        ) from None
