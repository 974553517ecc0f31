"""Entities, relations and coreference, with the spans found and with them given.

python -m experiments.spans [--data_dir=DIR] [--seeds=0] [--publish] [TABLE ...]
"""

from absl import app

from experiments import pages, runs
from experiments.options import SEEDS

_FIGURES = {
    "end_to_end": {"relation_f1": "Relation F1", "entity_f1": "Entity F1"},
    "coreference": {
        "conll_f1": "CoNLL F1",
        "muc_f1": "MUC",
        "b3_f1": "B³",
        "ceaf_f1": "CEAF",
        "mention_f1": "Mention F1",
    },
}
TABLES: dict[str, dict[str, runs.Job]] = {
    "end_to_end": {"Entities found": ("conll04_spans",)},
    "coreference": {
        "Mentions found": ("litbank",),
        "Mentions given": ("litbank", "--nofind_spans"),
    },
}


def _rows(title: str, found: list[runs.Figures], keys: list[str]) -> list[list[str]]:
    def cells(prefix: str) -> list[str]:
        names = [*(prefix + key for key in keys), f"dev_{prefix}{keys[0]}"]
        return [runs.summary([each[name] for each in found]) for name in names]

    cost = "{cpu_seconds:,.0f} s, {peak_gb:.1f} GB".format(**found[0])
    return [
        [title, "Policy", *cells("policy_"), ""],
        ["", "HC-Search", *cells(""), cost],
    ]


def main(arguments: list[str]) -> None:
    names = arguments[1:] or list(TABLES)
    pages.begin(names, TABLES)
    for name in names:
        jobs, titles = TABLES[name], _FIGURES[name]
        found = runs.figures(jobs.values(), SEEDS.value)
        rows = [r for n, job in jobs.items() for r in _rows(n, found[job], [*titles])]
        header = ["", "", *titles.values(), "On dev", "The whole run"]
        pages.write(name, pages.markdown(header, rows), SEEDS.value)


if __name__ == "__main__":
    app.run(main)
