"""Runs of `hcjax train` on the flag files, each kept and made once for one source."""

import concurrent.futures
import json
import os
import pathlib
import shutil
import statistics
import subprocess
import sys
import urllib.parse
from collections.abc import Iterable

from absl import flags

from experiments import pages
from experiments.options import DATA_DIR
from hcjax._src.io import files

CONFIGS = pathlib.Path(__file__).parent / "configs"
# The flag files that name a data set. The others have commands of their own.
NAMED = sorted(p.stem for p in CONFIGS.glob("*.flags") if "--dataset" in p.read_text())
_JOBS = flags.DEFINE_integer("jobs", 1, "Training runs at a time.", lower_bound=1)

Job = tuple[str, ...]  # the name of a flag file, and then further flags
Figures = dict[str, float]


def folder(job: Job, seed: str) -> pathlib.Path:
    """The work folder of a run, which is made unless it is done."""
    path = pages.kept() / urllib.parse.quote("".join(job), safe="=") / str(int(seed))
    if not (path / "figures.json").is_file():
        shutil.rmtree(path, ignore_errors=True)  # a resumed run would seem faster
        found = _train(job, seed, path)
        pages.check_source()
        files.write_text(path / "figures.json", json.dumps(found))
    return path


def figures(jobs: Iterable[Job], seeds: list[str]) -> dict[Job, list[Figures]]:
    """The figures of each job with each seed."""
    found: dict[Job, list[Figures]] = {job: [] for job in jobs}
    todo = [(job, seed) for job in found for seed in dict.fromkeys(seeds)]
    with concurrent.futures.ThreadPoolExecutor(_JOBS.value) as pool:
        paths = pool.map(lambda run: folder(*run), todo)
        for (job, _), path in zip(todo, paths, strict=True):
            found[job].append(json.loads((path / "figures.json").read_text()))
    return found


def summary(values: list[float]) -> str:
    """The mean, and the standard deviation if there is one."""
    spread = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.2f}{spread}"


def _train(job: Job, seed: str, path: pathlib.Path) -> Figures:
    """The command's own figures, with its processor time and peak memory."""
    name, *extra = job
    command = [sys.executable, "-m", "hcjax", "train", f"--seed={seed}"]
    command += [f"--flagfile={CONFIGS / name}.flags", f"--workdir={path}", *extra]
    command += [f"--data_dir={DATA_DIR.value}"] if DATA_DIR.value else []
    child = subprocess.Popen(command, stdout=sys.stderr)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise SystemExit(f"{' '.join(job)} failed")
    return json.loads((path / "metrics.json").read_text()) | {
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_gb": usage.ru_maxrss / 2**20,  # as Linux counts it
    }
