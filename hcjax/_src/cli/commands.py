"""`hcjax train`, `hcjax evaluate` and `hcjax predict`."""

import dataclasses
import json
import logging
import os
import pathlib
import sys
import time
from typing import Any

from hcjax._src.cli import display, options
from hcjax._src.cli.options import Files
from hcjax._src.core.errors import InputError
from hcjax._src.data import formats
from hcjax._src.data.columns import Layout
from hcjax._src.data.files import read_lines, write_bytes
from hcjax._src.data.formats import Document
from hcjax._src.pipeline import catalogue, tagger
from hcjax._src.pipeline.settings import Settings

_log = logging.getLogger("hcjax")


def train(files: Files, changes: dict[str, Any]) -> None:
    """Trains, saves, and then evaluates on whatever labelled data there is."""
    settings = Settings(**changes)
    _need(files, "workdir")
    source, dev, test = _splits(files)
    for document in filter(None, (source, dev, test)):
        document.check_labelled()
        document.check_features(source.corpus.columns)
    workdir = _folder(str(files.workdir))
    corpus, held_out = (
        (source.corpus, dev.corpus) if dev else tagger.hold_out(source.corpus, settings)
    )
    _log.info(
        "%s: %d sequences and %d tokens to train on, read as %s",
        *(source.path, len(corpus.lengths), len(corpus.labels), source.format),
    )

    start = time.perf_counter()
    with display.training() as report:
        model = tagger.train(settings, corpus, held_out, report)
    seconds = time.perf_counter() - start
    model = dataclasses.replace(model, format=source.format, layout=source.layout)
    model.save(workdir / "model.hcjax")
    write_bytes(workdir / "flags.txt", os.fsencode(options.flag_file(files, settings)))

    metrics = model.evaluate(test.corpus) if test else {}
    if held_out is not None:
        metrics |= {
            f"dev_{name}": value for name, value in model.evaluate(held_out).items()
        }
    metrics["train_seconds"] = seconds
    write_bytes(workdir / "metrics.json", (json.dumps(metrics) + "\n").encode())
    _log.info("saved %s", workdir / "model.hcjax")
    display.results(metrics, files.json)


def evaluate(files: Files, changes: dict[str, Any]) -> None:
    """Prints a model's figures on a labelled file."""
    model = _model(files, changes)
    if _is_named(files):
        test = catalogue.load(str(files.dataset), files.data_dir).test
        assert test is not None
        test.check_features(model.vocabulary.columns)
    else:
        _need(files, "test")
        test = _read_for(model, str(files.test), files)
    test.check_labelled()
    display.results(model.evaluate(test.corpus), files.json)


def predict(files: Files, changes: dict[str, Any]) -> None:
    """Writes the input back, with its predictions filled in."""
    _need(files, "input")
    model = _model(files, changes)
    document = _read_for(model, str(files.input), files)
    output = pathlib.Path(files.output) if files.output else None
    sources = (str(files.input), str(files.model))
    if output and output.is_file() and any(map(output.samefile, sources)):
        raise InputError(f"{output}: --output would replace the input or the model")
    content = document.filled(model.predict(document.corpus)).encode()
    if output:
        write_bytes(output, content)
    else:
        sys.stdout.buffer.write(content)


def _need(files: Files, name: str) -> None:
    if not getattr(files, name):
        raise InputError(f"--{name} is needed; see hcjax --help")


def _is_named(files: Files) -> bool:
    """Whether the data is a named set. It then has its own files and format."""
    own = (
        "train",
        "dev",
        "test",
        "format",
        "token_column",
        "label_column",
        "dense_columns",
    )
    for name in own if files.dataset else ["data_dir"]:
        if getattr(files, name):
            raise InputError(
                f"--{name} {'cannot go with' if files.dataset else 'needs'} --dataset"
            )
    return bool(files.dataset)


def _splits(files: Files) -> catalogue.Splits:
    if _is_named(files):
        return catalogue.load(str(files.dataset), files.data_dir)
    if not files.train:
        raise InputError("--train or --dataset is needed; see hcjax --help")
    source = formats.read(
        files.train, files.format, _layout(files, Layout()), files.encoding
    )
    dev, test = (
        _read_like(source.format, source.layout, path, files) if path else None
        for path in (files.dev, files.test)
    )
    return catalogue.Splits(source, dev, test)


def _layout(files: Files, default: Layout) -> Layout:
    return Layout(
        files.token_column - 1 if files.token_column else default.token,
        files.label_column - 1 if files.label_column else default.label,
        options.columns(files.dense_columns) if files.dense_columns else default.dense,
    )


def _read_like(known: str | None, layout: Layout, path: str, files: Files) -> Document:
    """Reads a file as the training file was read, unless it is plainly another kind."""
    lines = read_lines(path, files.encoding)
    format = files.format or formats.detect(lines, known)
    layout = _layout(files, layout if format == known else Layout())
    return formats.parse(path, lines, format, layout)


def _read_for(model: tagger.Tagger, path: str, files: Files) -> Document:
    document = _read_like(model.format, model.layout, path, files)
    document.check_features(model.vocabulary.columns)
    return document


def _model(files: Files, changes: dict[str, Any]) -> tagger.Tagger:
    _need(files, "model")
    model = tagger.load(str(files.model))
    settings = dataclasses.replace(model.settings, **changes)
    if (
        not settings.searches
        and settings.roles == "HC"
        and set(changes) - {"task", "roles"}
    ):
        raise InputError(f"{files.model}: a {settings.algorithm} model does not search")
    if settings.roles == "LC" != model.settings.roles:
        _log.warning(
            "this cost was trained under H; for LC-Search, train with --roles=LC"
        )
    return dataclasses.replace(model, settings=settings)


def _folder(path: str) -> pathlib.Path:
    """Makes the work folder now, so that no training is lost to a bad one."""
    folder = pathlib.Path(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{path}: cannot make the work folder: {error.strerror}"
        ) from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot write in the work folder")
    return folder
