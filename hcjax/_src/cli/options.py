"""The flags: one for each setting, and those that name files. No JAX is imported."""

import dataclasses
import os
import typing
from collections.abc import Sequence
from typing import Any

from absl import flags

from hcjax._src.core.errors import InputError
from hcjax._src.problem.fields import kind, option
from hcjax._src.problem.reading import Reading
from hcjax._src.problem.settings import SEARCHING, Settings


@dataclasses.dataclass(frozen=True, kw_only=True)
class Files(Reading):
    """Where a command reads and writes."""

    dataset: str | None = option(
        None,
        "A named data set, in place of files: hw_small, hw_large, nettalk_stress,"
        " nettalk_phoneme, ewt_pos, wnut_ner, danish_ner, protein, scene, webkb,"
        " cora, yeast, mulan_scene, bibtex, ewt_parse, wolof_parse, conll04, xlwa_es,"
        " g2p_french or g2p_dutch.",
    )
    data_dir: str | None = option(
        None,
        "Holds a folder for each named set. Without it, a set is downloaded and"
        " cached.",
    )
    train: str | None = option(None, "The training file.")
    dev: str | None = option(
        None, "The development file, for early stopping and calibration."
    )
    test: str | None = option(None, "The file to evaluate on.")
    workdir: str | None = option(
        None, "Gets the model, its figures, its flags, a log and the checkpoints."
    )
    overwrite: bool = option(False, "Take a --workdir that holds another run.")
    checkpoint_seconds: float = option(30.0, "The time between checkpoints.")
    model: str | None = option(None, "A model file.")
    input: str | None = option(
        None, "The file to predict for, or - for standard input."
    )
    output: str | None = option(
        None, "Where predictions go, if not to standard output; for grids, a folder."
    )
    warm_start: str | None = option(
        None,
        "A model to go on from, with its settings. Sequences and graphs may bring new"
        " labels.",
    )
    n_best: int | None = option(
        None,
        "List up to so many distinct outputs with their costs, as JSON Lines.",
        least=1,
        most=1000,
    )
    confidence: bool = option(
        False,
        "In train, calibrate it on development data. In predict, give it for each"
        " output and position, as JSON Lines.",
    )
    keep_labels: bool = option(
        False,
        "Obey the labels that the input has: A fixes one, A|B or A,B allows either, and"
        " none, ? or _ allows any.",
        only="sequence grid graph multilabel",
    )
    forbid: str | None = option(
        None,
        "Transitions to rule out, parted by spaces: A>B, or >A at the start and A> at"
        " the end.",
        only="sequence",
    )
    pattern: str | None = option(
        None, "A regular expression that the labels, joined by spaces, must match."
    )
    by_label: bool = option(
        False, "Add precision, recall and F1 by label, and the confusion matrix."
    )
    report: str | None = option(None, "Write a report to this HTML file.")
    json: bool = option(False, "Print the results as one JSON object.")
    coordinator: str | None = option(
        None,
        "To run on several hosts: the first one's ADDRESS:PORT, or auto on a cluster"
        " that JAX detects.",
    )
    hosts: int | None = option(None, "How many there are.", least=1)
    host: int | None = option(None, "This one's number, from 0.")


class Command(typing.NamedTuple):
    """A command, with its usage and the flags that it takes."""

    usage: tuple[str, ...]
    flags: frozenset[str]


FIELDS = [*dataclasses.fields(Files), *dataclasses.fields(Settings)]
_SETTINGS = [field.name for field in dataclasses.fields(Settings)]
_READING = [name for name in vars(Reading()) if name != "labels"]
_NAMED = ["dataset", "data_dir"]
_PATHS = "data_dir train dev test workdir model input output edges warm_start report"
_ASKING = ["n_best", "confidence", "dev", "keep_labels", "forbid", "pattern"]
_HOSTS = ["coordinator", "hosts", "host"]
_TRAINING = [*_SETTINGS, *_READING, *_NAMED, "labels", "train", "dev", "test", "json"]
_USING = [*_READING, *SEARCHING, *_HOSTS, "model", "task"]
_RUNNING = ["overwrite", "checkpoint_seconds", *_HOSTS]  # these change no result

COMMANDS = {
    "demo": Command(("[demo]",), frozenset([*_SETTINGS, "json"])),
    "train": Command(
        (
            "train --dataset=NAME [--data_dir=DIR] --workdir=DIR",
            "train --task=TASK --train=FILE [--dev=FILE] [--test=FILE] --workdir=DIR",
        ),
        frozenset([*_TRAINING, *_RUNNING, "workdir", "warm_start", "confidence"]),
    ),
    "evaluate": Command(
        ("evaluate --model=FILE --test=FILE",),
        frozenset([*_USING, *_NAMED, "test", "roles", "json", "by_label", "report"]),
    ),
    "diagnose": Command(
        (
            "diagnose --model=FILE --dev=FILE",
            "diagnose --task=TASK --train=FILE [--dev=FILE]",
        ),
        frozenset([*_TRAINING, "model"]),
    ),
    "predict": Command(
        ("predict --model=FILE --input=FILE [--output=FILE]",),
        frozenset([*_USING, *_ASKING, "input", "output"]),
    ),
}


class Request(typing.NamedTuple):
    """A parsed command line. `settings` holds only the ones that were given."""

    command: str
    files: Files
    settings: dict[str, Any]


def parse(arguments: Sequence[str]) -> Request:
    """Parses a command line, with its flag files. Later flags win."""
    values = _define()
    try:
        _, *words = values(["hcjax", *arguments])
    except flags.CantOpenFlagFileError as error:
        raise InputError(str(error).removeprefix("ERROR:: ")) from None
    except (flags.Error, UnicodeDecodeError) as error:
        raise InputError(f"{error}; see hcjax --help") from None
    command, *extra = words or ["demo"]
    if command not in COMMANDS:
        raise InputError(f"{command!r} is not a command: {', '.join(COMMANDS)}")
    if extra:
        raise InputError(f"{extra[0]!r} is not a flag; write flags as --name=value")
    given: dict[str, Any] = {
        name: values[name].value for name in values if values[name].present
    }
    for name in sorted(set(given) - COMMANDS[command].flags):
        users = " or ".join(key for key, c in COMMANDS.items() if name in c.flags)
        raise InputError(f"--{name} is a flag of hcjax {users}, not of hcjax {command}")
    for name in set(given) & set(_PATHS.split()):  # a shell leaves --name=~/path alone
        given[name] = os.path.expanduser(given[name])  # noqa: PTH111
    files = Files(**{name: given[name] for name in given if name not in _SETTINGS})
    return Request(
        command, files, {name: given[name] for name in given if name in _SETTINGS}
    )


def flag_file(files: Files, settings: Settings) -> str:
    """The flags that repeat a training run."""
    names = COMMANDS["train"].flags - {*_RUNNING, "json"}
    pairs = (vars(files) | settings.applicable()).items()
    return "".join(f"--{n}={v}\n" for n, v in pairs if n in names and v is not None)


def resolved(arguments: Sequence[str]) -> dict[str, Any]:
    """Everything that tells one training run from another."""
    _, files, given = parse(["train", *arguments])
    return vars(files) | vars(Settings.of(**given)) | {"workdir": None}


def _define() -> flags.FlagValues:
    """Flags of our own, so that those of a host program are left alone."""
    definers: dict[type, Any] = {
        bool: flags.DEFINE_boolean,
        int: flags.DEFINE_integer,
        float: flags.DEFINE_float,
        str: flags.DEFINE_string,
    }
    values = flags.FlagValues()
    values.set_gnu_getopt()
    for field in FIELDS:
        text = field.metadata["help"]
        definers[kind(field)](field.name, field.default, text, flag_values=values)
    return values
