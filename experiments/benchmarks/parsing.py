"""Greedy parsing beside Vowpal Wabbit's `dep_parser`, on `ewt_parse`.

    python -m experiments.benchmarks.parsing --data_dir=DIR [MODEL ...]

Each MODEL is a file that `hcjax train --dataset=ewt_parse` wrote. By default they are
`PARSERS`, which are trained unless they are kept. The peer gets the words and gold
UPOS, and relations without subtypes. Loading its models is not counted.
"""

import pathlib
from typing import Any

import vowpalwabbit
from absl import app, flags

from experiments import pages, runs
from experiments.benchmarks import measure
from experiments.options import DATA_DIR
from hcjax._src.run import predictor, problems

TABLES = ("parsing",)
PARSERS = {  # what each adds to the flag file
    "small BiLSTM": (
        "--algorithm=aggrevate --hidden=64 --layers=1 --epochs=2 --dropout=0.1"
    ),
    "the flag file's policy": "",
    "linear": "--algorithm=aggrevate --encoder=linear --dropout=0 --epochs=5",
}
PEERS = flags.DEFINE_multi_string(
    "peer", ["-b 24"], "The peer's options, for each row."
)
_RESERVED = str.maketrans({":": "COLON", "|": "BAR", " ": "_"})


class DepParser:
    """`--search_task dep_parser`, driven through its own files."""

    def __init__(self, folder: pathlib.Path, options: str, train: Any) -> None:
        self.folder, self.options = folder, options
        self.labels = sorted({name.split(":")[0] for s in train for name in s.labels})
        self.model = folder / f"model{options.replace(' ', '')}"
        if not self.model.exists():
            size, root = len(self.labels), 1 + self.labels.index("root")
            self._run(
                f"-d {self.prepare(train, True)} -k -c --passes 3 --holdout_off"
                f" --search {size} --search_task dep_parser --num_label {size}"
                f" --root_label {root} --search_rollin mix_per_roll --search_alpha 1e-5"
                " --search_rollout none --search_history_length 3 --search_no_caching"
                f" {options} -f {self.model}"
            )

    def prepare(self, sentences: Any, labelled: bool = False) -> pathlib.Path:
        """Each sentence gets one more word, since the peer may leave the last alone."""
        lines = []
        for s in sentences:
            end = ("</s>", "END", 1 + s.heads.index(0), "punct")
            for word, tag, head, name in [*zip(*s[1:], strict=True), end]:
                arc = labelled and f"{head},{1 + self.labels.index(name.split(':')[0])}"
                word = word.lower().translate(_RESERVED)
                lines.append(f"{arc or ''} |w {word} |p {tag}\n")
            lines.append("\n")
        (self.folder / "input").write_text("".join(lines), "utf-8")
        return self.folder / "input"

    def decode(self, path: pathlib.Path) -> list[list[tuple[int, str, str]]]:
        """Each word's head and relation, and no tag."""
        self._run(f"-t -i {self.model} -d {path} -p {self.folder}/out")
        names = {str(i): name for i, name in enumerate(self.labels, 1)}
        blocks = (self.folder / "out").read_text().split("\n\n")
        arcs = ([arc.split(":") for arc in block.split()[:-1]] for block in blocks)
        return [[(int(h), names.get(k, ""), "_") for h, k in each] for each in arcs]

    def _run(self, options: str) -> None:
        vowpalwabbit.Workspace(f"--quiet {options}").finish()


def main(arguments: list[str]) -> None:
    pages.begin(part=" ".join(arguments[1:] + ["--peer"] * bool(PEERS.present)))
    paths = {path: path for path in arguments[1:]} or {
        name: runs.folder(("ewt_parse", *extra.split()), "0") / "model.hcjax"
        for name, extra in PARSERS.items()
    }
    ((train, _, test),) = problems.load("ewt_parse", DATA_DIR.value)
    peers = [DepParser(pages.kept(), options, train) for options in PEERS.value]
    models = [predictor.load(path) for path in paths.values()]
    figures, thousands = (
        models[0].problem.metrics,
        sum(len(s.words) for s in test) / 1000,
    )

    def row(name: str, arcs: Any, *seconds: float) -> list[Any]:
        return [name, *figures(test, arcs).values(), *(thousands / s for s in seconds)]

    rows = []
    for name, model in zip(paths, models, strict=True):
        settings = model.problem.settings
        greedy = model.changed(algorithm=settings.policy_name)
        whole = measure.warm(greedy.predict, test)
        prepared = measure.warm(greedy.decode, greedy.problem.arrays(test, "predict"))
        rows.append(row(f"hcjax, {name}", whole.value, whole.seconds, prepared.seconds))

    for peer in peers:
        idle = measure.warm(peer.decode, peer.prepare([]), repeats=3).seconds
        writing = measure.warm(peer.prepare, test, repeats=3)
        timed = measure.warm(peer.decode, writing.value, repeats=3)
        name = f"Vowpal Wabbit `{peer.options}`"
        rows.append(
            row(
                name,
                timed.value,
                timed.seconds - idle + writing.seconds,
                timed.seconds - idle,
            )
        )
    header = ["", "UAS", "LAS", "Thousand tokens a second", "Prepared"]
    measure.table("parsing", header, rows)


if __name__ == "__main__":
    app.run(main)
