import bz2
import gzip
import io
import os
import pickle
import sys

import pytest

import hcjax
from hcjax._src.io import files

LINES = ["Zoë\u2028\ufffd", "", "a\x0cb"] * 2000


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_marked_text_is_read_in_pieces_from_standard_input(end, encoding, monkeypatch):
    content = gzip.compress(("\ufeff" + end.join(LINES)).encode(encoding))
    stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO(content)))
    monkeypatch.setattr(sys, "stdin", stdin)
    pieces = list(files.stream_lines("-", "latin-1", 1100))
    assert pieces == [LINES[:300]] * 20
    assert not stdin.closed


@pytest.mark.parametrize(
    ("encoding", "bad", "cause"),
    [
        ("utf-8", b"\xe9x", "not utf-8"),
        ("utf-8", b"x\0", "a NUL"),
        ("utf-16", b"\0\xd8x\0", "not utf-16"),
        ("utf-16", b"x", "not utf-16"),
        ("cp1252", b"\x81", "not cp1252"),
    ],
)
def test_bad_bytes_are_found_by_their_line(encoding, bad, cause, tmp_path):
    (tmp_path / "f").write_bytes(("é x\r\n" * 5000).encode(encoding) + bad)
    with pytest.raises(hcjax.InputError, match=f"f:5001: {cause}.*--encoding"):
        files.read_lines(tmp_path / "f", encoding)


@pytest.mark.parametrize(
    ("content", "kind"),
    [(bz2.compress(b"a X"), "not by gzip"), (pickle.dumps([1], 4), "a pickle")],
)
def test_a_known_kind_of_file_that_is_no_text_is_named(content, kind, tmp_path):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(hcjax.InputError, match=f"f: this is .*{kind}"):
        files.read_lines(tmp_path / "f")


@pytest.mark.parametrize("mode", [0o600, 0o400, 0o640, 0o666, 0o755])
def test_a_replaced_file_keeps_its_mode_and_its_draft_is_no_more_open(mode, tmp_path):
    (target := tmp_path / "f").write_text("old")
    target.chmod(mode)
    os.utime(target, (0, 0))

    def pieces():
        (draft,) = {*tmp_path.iterdir()} - {target}
        assert not draft.stat().st_mode & 0o777 & ~mode
        yield "new"

    files.write_texts(target, pieces())
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", mode)
    assert target.stat().st_mtime > 0
    (tmp_path / "g").write_text("newer")
    files.move(tmp_path / "g", target)
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("newer", mode)


def test_a_new_file_has_the_usual_mode(tmp_path):
    files.write_text(tmp_path / "f", "")
    (tmp_path / "g").touch()
    assert (tmp_path / "f").stat().st_mode == (tmp_path / "g").stat().st_mode


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to any group")
def test_a_replaced_file_keeps_its_group_or_else_gives_no_other_its_rights(
    tmp_path, monkeypatch
):
    (target := tmp_path / "f").touch(0o640)
    os.chown(target, 1234, 5678)
    files.write_text(target, "new")
    assert (target.stat().st_uid, target.stat().st_gid) == (1234, 5678)
    monkeypatch.setattr(os, "chown", lambda *_: None)
    files.write_text(target, "newer")
    assert target.stat().st_mode & 0o777 == 0o600
