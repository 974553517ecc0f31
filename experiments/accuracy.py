"""The test figures of the flag files, as a mean over seeds.

python -m experiments.accuracy --data_dir=DIR [--seeds=0,1,2] [NAME ...] [-- FLAG ...]
"""

import json
import pathlib
import statistics
import subprocess
import sys
import tempfile

from absl import app, flags

_DATA_DIR = flags.DEFINE_string("data_dir", None, "As for `hcjax train`.")
_SEEDS = flags.DEFINE_list("seeds", ["0", "1", "2"], "One run for each.")

CONFIGS = pathlib.Path(__file__).parent / "configs"
KEYS = ["policy_error", "error", "generation_loss", "selection_loss"]
KEYS += ["policy_span_f1", "span_f1", "train_seconds"]


def run(name: str, seed: str, extra: list[str]) -> dict[str, float]:
    """The figures of one `hcjax train`."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "hcjax", "train", "--json", f"--seed={seed}"]
        command += [f"--flagfile={CONFIGS / name}.flags", f"--workdir={folder}", *extra]
        command += [f"--data_dir={_DATA_DIR.value}"] if _DATA_DIR.value else []
        return json.loads(subprocess.check_output(command))


def summary(values: list[float]) -> str:
    """The mean, and the standard deviation if there is one."""
    spread = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.2f}{spread}" if values else ""


def main(arguments: list[str]) -> None:
    extra = [word for word in arguments[1:] if word.startswith("--")]
    names = [word for word in arguments[1:] if word not in extra]
    print("| |", " | ".join(KEYS), "|\n" + "|---" * (1 + len(KEYS)) + "|")
    for name in names or sorted(path.stem for path in CONFIGS.glob("*.flags")):
        runs = [run(name, seed, extra) for seed in _SEEDS.value]
        cells = [summary([r[key] for r in runs if key in r]) for key in KEYS]
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    app.run(main)
