"""The named data sets of `--task=grid`."""

import numpy as np

from hcjax._src.problem.named import DataSet, Folder, Splits
from hcjax._src.tasks.grid import pictures

_SCENE_TRAIN = 600


def _read_scene(folder: Folder) -> list[Splits]:
    """The release has no split, so a fixed shuffle picks the 600 training images."""
    folder.find("images")
    whole = pictures.read(str(folder.path))
    whole.check_labelled()
    chosen = np.random.RandomState(0).permutation(len(whole))[:_SCENE_TRAIN]
    trains = np.isin(np.arange(len(whole)), chosen)
    return [Splits(whole.select(trains), None, whole.select(~trains))]


DATA_SETS = {
    "scene": DataSet(
        "stanford-background",
        {"http://dags.stanford.edu/data/iccv09Data.tar.gz": None},
        _read_scene,
    ),
}
