"""The named data sets of `--task=coreference`."""

from hcjax._src.io import downloads, files, records
from hcjax._src.problem.named import GITHUB, DataSet, Folder, Splits, at
from hcjax._src.tasks.coreference import conll

_LITBANK = {  # of each part's documents, joined
    "train": "1b8417c115ca17f9bfa8c1f3c1bf148e39d7a9476270e733a8feef4567dd5592",
    "dev": "a522b2b05214eeb4cb3c1bfd8ac9039b04049fb3bbd58da214b6423b094c3f82",
    "test": "66ef4f1b08f2e7952b4ea4e944ce8ed76798e02a7d133e278f5249f4d40c45dc",
}


def _read_litbank(folder: Folder) -> list[Splits]:
    """The first of its ten splits. Upstream has a file for each document."""
    if (upstream := folder.path / "coref" / "conll").is_dir():
        for part, sha256 in _LITBANK.items():
            if not (joined := folder.path / f"{part}.conll").exists():
                names = files.read_lines(folder.find(f"{part}.ids"), "utf-8")
                paths = [(upstream / name).with_suffix(".conll") for name in names]
                joined.write_bytes(b"".join(map(files.read_bytes, paths)))
            downloads.checked(joined, sha256)
    found = [folder.find(f"{part}.conll") for part in _LITBANK]
    return [Splits(*(records.read(path, conll) for path in found))]


DATA_SETS = {
    "litbank": DataSet(
        "litbank",
        {
            "https://github.com/dbamman/litbank/archive/3e50db0ffc033d7ccbb94f4d88f6b99210328ed8.tar.gz": None,
            **at(
                f"{GITHUB}/dbamman/lrec2020-coref/e30de53743d36d1ea2c9e7292c69477fa332713c/data/litbank_tenfold_splits/0",
                {f"{part}.ids": None for part in _LITBANK},
            ),
        },
        _read_litbank,
    ),
}
