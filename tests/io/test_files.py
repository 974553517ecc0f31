import bz2
import gzip
import io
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
