"""The named data sets of `--task=translate`."""

from hcjax._src.problem.named import GITHUB, DataSet, Folder, Splits, at
from hcjax._src.tasks.translate import pairs

_URL = (
    f"{GITHUB}/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
)
_MULTI30K = {
    "train.en.gz": "460a15fbd157e34a7a9957ee388c1ca247fe47af3ef25fb50442af6c274e0fc6",
    "train.de.gz": "2c2b73fd2b548fbcde3a875e0a78d6ee94d498bfdee6bd3eae3945779e9ddf72",
    "val.en.gz": "1f2a23d992769b5b3d209b0a10dd0b77c08cceb1f20dfb97ed0aafa49d107227",
    "val.de.gz": "660e09eb7e1da2f856ea13ee5ad3cf6d36b3d5b0b733c857e94c5747a3dfc660",
    "test_2016_flickr.en.gz": "399a4382932c1aadd3ceb9bef1008d388a64c76d4ae4e9d4728c6f4301cac182",
    "test_2016_flickr.de.gz": "4be6b5b3236b79c25475c6bb829800a7ce559e9ba7a1f6c2394fe4d40be46d16",
}


def _multi30k(folder: Folder) -> list[Splits]:
    paths = [*map(folder.find, _MULTI30K)]
    return [Splits(*map(pairs.side_by_side, paths[::2], paths[1::2]))]


DATA_SETS = {"multi30k": DataSet("multi30k", at(_URL, _MULTI30K), _multi30k)}
