"""The named data sets of `--task=entity_relation`."""

import numpy as np

from hcjax._src.io import records
from hcjax._src.problem.named import DataSet, Folder, Splits
from hcjax._src.tasks.entity_relation import corp


def _read_conll04(folder: Folder) -> list[Splits]:
    """Five folds of the sentences that have a relation, dealt by a fixed shuffle."""
    whole = records.read(folder.find("conll04.corp"), corp)
    whole = whole.select(np.array([bool(s.relations) for s in whole]))
    folds = np.random.RandomState(0).permutation(len(whole)) % 5
    return [
        Splits(whole.select(folds != i), None, whole.select(folds == i))
        for i in range(5)
    ]


DATA_SETS = {
    "conll04": DataSet(
        "conll04",
        {
            "https://cogcomp.seas.upenn.edu/Data/ER/conll04.corp": "93e6c327f8d66bdd530352ef4c1ca78baf5fede904b546dd4987f83a1183ee98",
        },
        _read_conll04,
    ),
}
