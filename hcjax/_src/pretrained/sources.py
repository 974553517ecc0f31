"""Where a pretrained model's files come from: a folder, or the Hugging Face Hub."""

import dataclasses
import json
import logging
import pathlib
import re
from typing import Any

from hcjax._src.core.errors import InputError
from hcjax._src.io import files

CONFIG = "config.json"


class _Missing(InputError):
    """The Hub says that there is no such file."""


class _Offline(InputError):
    """A file is not in the Hub's cache, and the Hub gave no answer."""


@dataclasses.dataclass(frozen=True)
class Source:
    """A model's files. Those of the Hub are downloaded when they are asked for.

    Attributes:
        folder: a user's, or that of one commit in the Hub's cache.
        repository: its name on the Hub, if it is from there.
    """

    folder: pathlib.Path
    repository: str | None = None

    @property
    def revision(self) -> str | None:
        """The Hub's commit."""
        return self.folder.name if self.repository else None

    def has(self, name: str) -> bool:
        """Whether there is such a file. If so, it is now in the folder."""
        if self.repository and not (self.folder / name).is_file():
            try:
                _download(self.repository, name, self.revision)
            except _Missing:
                return False
        return (self.folder / name).is_file()

    def first(self, *names: str) -> str:
        """The first of these files that is at hand, or else can be had."""
        for name in sorted(names, key=lambda name: not (self.folder / name).is_file()):
            if self.has(name):
                return name
        raise InputError(f"it has no {names[0]}")

    def settings(self, name: str) -> dict[str, Any]:
        """Those of a JSON file that a model may lack."""
        try:
            return read_json(self.folder / name) if self.has(name) else {}
        except _Offline:
            text = "%s: any %s is not read, as it is not cached and the Hub is offline"
            logging.getLogger("hcjax").warning(text, self.repository, name)
            return {}


def source(name: str, revision: str | None) -> Source:
    """A folder, or else `NAME` or `NAME@REVISION` on the Hub.

    A commit that the Hub's cache holds needs no network.
    """
    folder = pathlib.Path(name).expanduser()
    if folder.is_dir():
        return Source(folder.resolve())
    repository, _, asked = name.partition("@")
    if folder.exists() or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", repository):
        raise InputError("it is no folder, and no name such as FacebookAI/roberta-base")
    return Source(_download(repository, CONFIG, revision or asked or None), repository)


def read_json(path: pathlib.Path) -> dict[str, Any]:
    """A file of settings."""
    try:
        return json.loads(files.read_bytes(path))
    except json.JSONDecodeError as error:
        cause = f"{path.name}, line {error.lineno}: {error.msg}"
        raise InputError(f"a file is damaged ({cause})") from None


def _download(repository: str, name: str, revision: str | None) -> pathlib.Path:
    """Gives the folder of the file's commit."""
    import huggingface_hub as hub

    if revision and re.fullmatch("[0-9a-f]{40}", revision):
        cached = hub.try_to_load_from_cache(repository, name, revision=revision)
        if cached is hub._CACHED_NO_EXIST:
            raise _Missing(f"it has no {name}")
    try:
        path = hub.hf_hub_download(repository, name, revision=revision)
    except Exception as error:  # those of its HTTP client too
        raise _explained(error, repository, name, revision) from None
    return pathlib.Path(path).parent


def _explained(
    error: BaseException, repository: str, name: str, revision: str | None
) -> InputError:
    from huggingface_hub import errors

    unreached = isinstance(error, errors.LocalEntryNotFoundError)
    if unreached:
        error = error.__cause__ or error
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, errors.GatedRepoError):
        return InputError(
            "the model is gated. Ask for access on its page of the Hub, and then run"
            " `hf auth login` or set HF_TOKEN"
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return InputError(f"the Hub has that model, but no revision {revision} of it")
    if isinstance(error, errors.RepositoryNotFoundError):
        return InputError(
            "it is no folder, and the Hub has no such model. Check the name; for a"
            " private model run `hf auth login` or set HF_TOKEN"
        )
    if status == 404:
        return _Missing(f"it is no folder, and the Hub has no {name} under that name")
    if status in (401, 403):
        return InputError(
            f"the Hub refused access to its {name} (HTTP {status}). Check the token of"
            " `hf auth login` or HF_TOKEN"
        )
    cause = f"HTTP {status}" if status else type(error).__name__
    if not unreached:
        cause = getattr(error, "strerror", None) or cause
        return InputError(f"the download of its {name} failed ({cause})")
    if isinstance(error, errors.OfflineModeIsEnabled):
        cause = "HF_HUB_OFFLINE is set"
    pinned = f" --revision={revision}" if revision else ""
    return _Offline(
        f"it is no folder, its {name} is not in the cache, and the Hub is offline or"
        f" out of reach ({cause}). Where there is a network, run `hf download"
        f" {repository}{pinned} --local-dir=FOLDER`, and pass --pretrained=FOLDER"
    )
