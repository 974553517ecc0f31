"""The test figures of the flag files, as a mean over seeds.

python -m experiments.accuracy --workdir=DIR [--data_dir=DIR] [NAME ...] [-- FLAG ...]

Each run is kept in WORKDIR/NAME/SEED, and one that is done is not repeated.
"""

import json
import os
import pathlib
import statistics
import subprocess
import sys

from absl import app

from experiments.options import DATA_DIR, SEEDS, WORKDIR

CONFIGS = pathlib.Path(__file__).parent / "configs"
# A set's figures are the first of these lists that it gives.
TABLES = [["span_f1"], ["example_f1"], ["pixel_accuracy", "error"], ["error"]]
TABLES += [["uas", "las"], ["entity_f1", "relation_f1"], ["link_f1"], ["word_error"]]
OTHERS = ["generation_loss", "selection_loss", "train_seconds", "peak_gb"]


def run(name: str, seed: str, extra: list[str]) -> dict[str, float]:
    """The figures of one `hcjax train`, and its peak memory."""
    folder = pathlib.Path(WORKDIR.value, name + "".join(extra), seed)
    if not (folder / "figures.json").is_file():
        command = [sys.executable, "-m", "hcjax", "train", f"--seed={seed}"]
        command += [f"--flagfile={CONFIGS / name}.flags", f"--workdir={folder}", *extra]
        command += [f"--data_dir={DATA_DIR.value}"] if DATA_DIR.value else []
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
        if status:
            raise SystemExit(f"{name} failed")
        figures = json.loads((folder / "metrics.json").read_text())
        figures["peak_gb"] = usage.ru_maxrss / 2**20  # as Linux counts it
        (folder / "figures.json").write_text(json.dumps(figures))
    return json.loads((folder / "figures.json").read_text())


def summary(values: list[float]) -> str:
    """The mean, and the standard deviation if there is one."""
    spread = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.2f}{spread}"


def main(arguments: list[str]) -> None:
    extra = [word for word in arguments[1:] if word.startswith("--")]
    names = [word for word in arguments[1:] if word not in extra]
    header: list[str] = []
    for name in names or sorted(path.stem for path in CONFIGS.glob("*.flags")):
        runs = [run(name, seed, extra) for seed in SEEDS.value]
        figures = next(table for table in TABLES if table[0] in runs[0])
        keys = [who + key for key in figures for who in ("policy_", "")] + OTHERS
        if keys != header:
            header = keys
            print("\n| |", " | ".join(keys), "|\n" + "|---" * (1 + len(keys)) + "|")
        cells = [summary([each[key] for each in runs]) for key in keys]
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    app.run(main)
