"""The work folder of `hcjax train`.

An unfinished run lives in its subfolder `hcjax-checkpoints`, and the folder's own files
change only when it ends. Of several hosts, the first writes everything.
"""

import contextlib
import json
import logging
import os
import pathlib
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from hcjax._src.cli import options
from hcjax._src.cli.options import Files
from hcjax._src.cli.tensorboard import Board
from hcjax._src.core.errors import InputError
from hcjax._src.io import model_file
from hcjax._src.io.files import append_text, folder, write_bytes, write_text
from hcjax._src.problem.settings import Settings
from hcjax._src.training import hosts

_UNFINISHED = "hcjax-checkpoints"
_ADVICE = "choose another --workdir, or pass --overwrite"
_log = logging.getLogger("hcjax")


def as_begun(files: Files, settings: Settings) -> Settings:
    """A run that version 0.1 left unfinished ends as it would have: no opinions."""
    path = pathlib.Path(str(files.workdir), _UNFINISHED, "flags.txt")
    if files.overwrite or not settings.searches or not _before_opinions(path):
        return settings
    return settings.changed(opinions=settings.opinions or "none")


def _before_opinions(flags: pathlib.Path) -> bool:
    """Whether version 0.1 wrote this flag file. Every later one writes --samples."""
    return flags.is_file() and b"--samples=" not in flags.read_bytes()


@contextlib.contextmanager
def taken(files: Files, settings: Settings) -> Iterator["Workdir"]:
    """The folder, which no other command can take until this one ends."""
    path = folder(str(files.workdir))
    with contextlib.ExitStack() as stack:
        if jax.process_index() == 0 and os.name == "posix":
            import fcntl

            stack.callback(os.close, handle := os.open(path, os.O_RDONLY))
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another command is training in {path}") from None
            except OSError:  # some network file systems have no locks
                pass
        board = Board(path / "tensorboard") if files.tensorboard else None
        if board:
            stack.callback(board.close)
        yield Workdir(path, files, settings, board)


class Workdir:
    """The folder of a run. One that holds another run is refused."""

    def __init__(
        self, path: pathlib.Path, files: Files, settings: Settings, board: Board | None
    ) -> None:
        self._board = board
        self.path, self.unfinished = path, path / _UNFINISHED
        self._flags, self._settings = options.flag_file(files, settings), settings
        self._overwrite, self._logged = files.overwrite, set[str]()
        self._writes, self._opened = jax.process_index() == 0, False
        if not files.overwrite:
            self._check_flags()
        # A finished run keeps its log, as it does its model, until this one ends.
        taken = (path / "model.hcjax").exists()
        self._log = (self.unfinished if taken else path) / "log.jsonl"

    def begin(self, digest: str, seed: int | None = None) -> pathlib.Path:
        """The folder for one model's checkpoints, by its data and any of `--seeds`.

        Until now nothing was written, so a mistake in a file leaves no run behind.
        """
        own = np.frombuffer(digest.encode(), np.uint8)  # features may round otherwise
        path = self.unfinished / hosts.from_each(own)[0].tobytes().decode()
        path = path if seed is None else path.with_suffix(f".{seed}")
        if not self._opened:
            if not self._overwrite:
                self._check_data(path)
            hosts.meet()
            if self._writes:
                self._open(path)
        self._opened = True
        hosts.meet()
        return path

    def log(self, metrics: dict[str, Any]) -> None:
        """Adds a line to the log, unless the run wrote it before it was interrupted."""
        line = json.dumps(metrics, sort_keys=True) + "\n"
        if self._writes and line not in self._logged:
            append_text(self._log, line)
            if self._board:
                self._board.add(metrics)

    def finish(self, models: Sequence[pathlib.Path], metrics: dict[str, float]) -> None:
        """Moves the finished files into place, which needs no room on the disk."""
        if not self._writes:
            return
        write_text(self.unfinished / "metrics.json", json.dumps(metrics) + "\n")
        write_bytes(self.unfinished / "flags.txt", os.fsencode(self._flags))
        names = ["model.hcjax"]
        names += [f"model.{i + 1}.hcjax" for i in range(1, len(models))]
        for stale in self.path.glob("model.[0-9]*.hcjax"):
            if stale.name[6:-6].isdigit() and stale.name not in names:
                stale.unlink()
        for model, name in zip(models, names, strict=True):
            model.replace(self.path / name)
        self._log.replace(self.path / "log.jsonl")
        for name in ("metrics.json", "flags.txt"):
            (self.unfinished / name).replace(self.path / name)
        shutil.rmtree(self.unfinished)

    def _check_flags(self) -> None:
        """The flags must be those of the unfinished run, or of the finished one."""
        paths = [place / "flags.txt" for place in (self.unfinished, self.path)]
        differences = [self._differences(path) for path in paths if path.is_file()]
        if not differences:
            for name in ("model.hcjax", "metrics.json", "log.jsonl"):
                if (self.path / name).exists():
                    raise InputError(f"{self.path} already holds a {name}; {_ADVICE}")
        elif not self._holds_work():
            return
        elif all(differences):
            raise InputError(
                f"{self.path} holds another run, with {differences[0]}; {_ADVICE}"
            )
        elif differences[0]:  # this repeats the finished run, and spares the other
            self.unfinished /= "repeat"

    def _holds_work(self) -> bool:
        """A first run that failed before its first checkpoint left nothing to lose."""
        finished = (self.path / name for name in ("model.hcjax", "flags.txt"))
        return any(map(pathlib.Path.exists, finished)) or any(
            self.unfinished.glob("*/*")
        )

    def _check_data(self, checkpoints: pathlib.Path) -> None:
        """With the same flags, the data must be the same too."""
        if checkpoints.is_dir():
            return
        changed, model = (
            any(self.unfinished.glob("*/*.checkpoint")),
            self.path / "model.hcjax",
        )
        if model.is_file() and not changed:
            digest = model_file.read(model).get("training", {}).get("digest")
            if not (changed := digest not in (None, checkpoints.stem)):
                _log.warning("this trains %s again, and replaces it", model)
        if changed:
            raise InputError(
                f"{self.path} holds a run with these flags, but on other data;"
                f" {_ADVICE}"
            )

    def _differences(self, path: pathlib.Path) -> str:
        """The first few flags of a file that are not this run's."""
        words = [f"--flagfile={path.absolute()}"]
        if self._settings.searches and _before_opinions(path):
            words.append("--opinions=none")
        try:
            old = options.resolved(words, self._settings)
        except InputError:
            return f"a {path.name} that can't be read"
        new = options.resolved(self._flags.splitlines(), self._settings)
        return " ".join([f"--{n}={old[n]}" for n in old if old[n] != new.get(n)][:5])

    def _open(self, checkpoints: pathlib.Path) -> None:
        log, flags = self._log, self.unfinished / "flags.txt"
        lines = []
        if flags.is_file() and not self._differences(flags) and checkpoints.is_dir():
            _log.info("going on from %s", self.unfinished)
            log.touch()
            lines = log.read_text(errors="replace").splitlines(keepends=True)
        else:
            if self.unfinished.exists():
                shutil.rmtree(self.unfinished)
            write_bytes(folder(self.unfinished) / flags.name, os.fsencode(self._flags))
        self._logged = {line for line in lines if line.endswith("\n")}
        write_text(log, "".join(filter(self._logged.__contains__, lines)))
