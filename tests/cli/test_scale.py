"""Several devices and hosts, interrupted runs, and input that comes in pieces."""

import errno
import functools
import io
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import jax
import numpy as np
import pytest

from hcjax._src.cli.main import main
from hcjax._src.io import files, model_file
from hcjax._src.tasks.sequence.problem import Sequences
from tests.cli.test_main import ROOT, write

pytestmark = pytest.mark.slow

# Batches of 5 rows, with dropout and sparse tables.
FLAGS = [
    *("--policy_algorithm=dagger", "--folds=2", "--steps=2", "--dropout=0.5"),
    *("--epochs=3", "--patience=2", "--batch_tokens=18", "--optimizer=sgd", "--json"),
    *("--space=flipbit", "--loss=hamming", "--order=1"),  # the least to compile
    "--opinions=rankers,outputs",
]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """The folder of a run on one device, and the command that made it."""
    folder = tmp_path_factory.mktemp("unbroken")
    command = ["train", *FLAGS]
    # Folds, development and test data get one shape, also when two hosts share them.
    for name, seed, size in [("train", 4, 49), ("dev", 0, 25), ("test", 1, 25)]:
        command.append(f"--{name}={write(folder / name, seed, size=size)}")
    assert main([*command, f"--workdir={folder}"]) == 0
    return folder, command


def launch(*arguments, devices=1):
    environment = {**os.environ, "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, ROOT / "launch.py", *arguments]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)


def assert_close(ours, theirs):
    found, wanted = (
        model_file.read(f / "model.hcjax")["params"] for f in (ours, theirs)
    )
    for role in found:  # the weights are fitted on the others, and to a tolerance
        atol = 1e-2 if role == "verdict" else 1e-4
        close = functools.partial(np.testing.assert_allclose, atol=atol)
        jax.tree.map(close, found[role], wanted[role])


def assert_same(ours, theirs):
    for name in ("model.hcjax", "log.jsonl"):
        assert (ours / name).read_bytes() == (theirs / name).read_bytes()
    assert not (ours / "hcjax-checkpoints").exists()


def test_three_devices_give_what_one_does(unbroken, tmp_path):
    folder, command = unbroken
    process = launch(*command, "--algorithm=dagger", f"--workdir={tmp_path}", devices=3)
    process.communicate(timeout=300)
    assert process.returncode == 0
    assert_close(tmp_path, folder)


def test_two_hosts_give_what_one_does_and_one_writes(unbroken, tmp_path):
    folder, command = unbroken
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"--coordinator=127.0.0.1:{free.getsockname()[1]}"
    command = [*command, address, "--hosts=2", f"--workdir={tmp_path}"]
    processes = [launch(*command, f"--host={host}", devices=2) for host in (0, 1)]
    try:
        printed = [process.communicate(timeout=300)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    figures, alone = (
        json.loads(printed[0]),
        json.loads((folder / "metrics.json").read_text()),
    )
    assert figures == alone | {"train_seconds": figures["train_seconds"]}
    assert not printed[1]
    assert_close(tmp_path, folder)


def test_after_ctrl_c_and_a_full_disk_a_run_ends_with_the_same_model(
    unbroken, run, tmp_path, monkeypatch
):
    folder, command = unbroken
    command = [*command, f"--workdir={tmp_path}", "--checkpoint_seconds=0"]
    (tmp_path / "model.hcjax").write_text("the last one")
    faults = {7: KeyboardInterrupt(), 25: OSError(errno.ENOSPC, "No space left")}
    writes, sync = itertools.count(1), os.fsync

    def failing(file):
        if fault := faults.get(next(writes)):
            raise fault
        sync(file)

    monkeypatch.setattr(os, "fsync", failing)
    run(*command, "--overwrite", status=130)
    assert "cannot write it: No space left" in run(*command, status=2).err
    assert (tmp_path / "model.hcjax").read_text() == "the last one"
    run(*command)
    assert next(writes) < 25 + 30  # from the start there would be about 40 more
    assert_same(tmp_path, folder)


def test_a_run_holds_its_folder_and_once_killed_goes_on(unbroken, run, tmp_path):
    folder, command = unbroken
    command = [*command, f"--workdir={tmp_path}", "--checkpoint_seconds=0"]
    process = launch(*command)
    while process.poll() is None and not [*tmp_path.glob("*checkpoints/*/2.*")]:
        time.sleep(0.002)
    process.send_signal(signal.SIGSTOP)
    try:
        assert "another command is" in run(*command, "--overwrite", status=2).err
    finally:
        process.kill()
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    with (tmp_path / "log.jsonl").open("a") as log:
        log.write('{"module": "torn')
    assert "with --epochs=3; choose" in run(*command, "--epochs=4", status=2).err
    assert "going on" in run(*command).err
    assert_same(tmp_path, folder)


def test_the_log_has_a_line_for_each_epoch(unbroken):
    lines = [*map(json.loads, (unbroken[0] / "log.jsonl").read_text().splitlines())]
    assert [(line["module"], line["epoch"]) for line in lines[:4]] == [
        *(("policy 1", epoch) for epoch in (1, 2, 3)),
        ("policy 2", 1),
    ]
    assert lines[0]["loss"] > lines[2]["loss"] and "dev_loss" in lines[0]
    assert (lines[-1]["module"], lines[-1]["fraction"]) == ("cost 1", 1)


def test_another_run_s_folder_is_refused(unbroken, run, tmp_path):
    folder, command = unbroken
    shutil.copy(folder / "model.hcjax", tmp_path)
    command = [*command, f"--workdir={tmp_path}"]
    assert "already holds a model.hcjax" in run(*command, status=2).err
    shutil.copy(folder / "flags.txt", tmp_path)
    assert "another run, with --seed=0" in run(*command, "--seed=1", status=2).err
    others = [tmp_path / name for name in ("model.2-best.hcjax", "model.2.hcjax")]
    for path in others:
        path.touch()
    run(*command, "--seed=1", "--overwrite", "--algorithm=dagger", "--epochs=1")
    assert "--seed=1" in (tmp_path / "flags.txt").read_text()
    assert [path.exists() for path in others] == [True, False]


def test_pieces_from_standard_input_give_what_the_whole_file_does(
    unbroken, run, monkeypatch
):
    folder, sizes, parse = unbroken[0], [], Sequences.parse
    command = ["predict", f"--model={folder}/model.hcjax"]
    whole, text = (
        run(*command, f"--input={folder}/test").out,
        files.read_bytes(folder / "test"),
    )

    def counted(self, path, lines, labelled):
        sizes.append(len(lines))
        return parse(self, path, lines, labelled)

    def feed(content):
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content)))
        )

    monkeypatch.setattr(Sequences, "parse", counted)
    monkeypatch.setattr(Sequences, "PIECE", 251)
    feed(text)
    assert run(*command, "--input=-").out == whole
    assert max(sizes) < sum(sizes) / 2
    feed(text + b"one too many\n")
    line = text.count(b"\n") + 1
    assert f"-:{line}: 3 columns" in run(*command, "--input=-", status=2).err


def test_past_a_limit_comes_a_message_that_says_what_to_lower(run, tmp_path):
    def train(labels, *flags):
        (tmp_path / "f").write_text("".join(f"w{i} y{i}\n\n" for i in range(labels)))
        files = [f"--train={tmp_path}/f", f"--workdir={tmp_path}"]
        return run("train", *files, "--patience=0", *flags, status=2).err

    assert "4,097 labels, and the most is 4,096" in train(4097)
    assert "lower --hash_bits" in train(1000, "--input_order=1")


def test_a_cluster_that_jax_cannot_find_gets_a_message(run, monkeypatch):
    def initialize(address, hosts, host):
        raise ValueError("coordinator_address should be defined.")

    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    assert "JAX finds no cluster" in run("train", "--coordinator=auto", status=2).err
