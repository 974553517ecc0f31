import functools
import hashlib
import http.server
import pathlib
import threading

import pytest

import hcjax
from hcjax._src.cli import options
from hcjax._src.data import files, spans
from hcjax._src.pipeline import catalogue
from hcjax._src.pipeline.settings import Settings

# Sequences and tokens of each part, as the sets' sources give them.
SIZES = {
    "hw_small": [(626, 4617), (6251, 47535)],
    "hw_large": [(6251, 47535), (626, 4617)],
    "nettalk_stress": [(1000, 7230), (1000, 7242)],
    "nettalk_phoneme": [(1000, 7230), (1000, 7242)],
    "ewt_pos": [(12544, 204577), (2001, 25147), (2077, 25094)],
    "wnut_ner": [(3394, 62730), (1009, 15733), (1287, 23394)],
    "danish_ner": [(4383, 80378), (564, 10332), (565, 10023)],
    "protein": [(111, 18105), (17, 3520)],
}
CONFIGS = pathlib.Path(__file__).parents[2] / "experiments" / "configs"


@pytest.mark.parametrize("name", catalogue.DATA_SETS)
def test_the_real_sets_are_read_whole(name, data_dir):
    parts = list(filter(None, catalogue.load(name, data_dir)))
    assert [(len(p.corpus.lengths), len(p.corpus.labels)) for p in parts] == SIZES[name]
    corpus = parts[0].corpus
    assert spans.detect(corpus.split(corpus.labels)) == (
        "iob2" if "ner" in name else None
    )
    for part, digest in zip(
        parts, catalogue.DATA_SETS[name].files.values(), strict=False
    ):
        assert digest in (None, hashlib.sha256(files.read_bytes(part.path)).hexdigest())


@pytest.mark.parametrize("name", catalogue.DATA_SETS)
def test_each_set_has_a_flag_file_and_is_in_the_help(name):
    request = options.parse(["train", f"--flagfile={CONFIGS / name}.flags"])
    assert request.files.dataset == name
    assert Settings(**request.settings).algorithm == "hc_search"
    assert name in options.usage("train")


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """A made-up set, served on loopback."""
    folder, text = tmp_path / "served", b"a X\nb Y\n"
    folder.mkdir()
    for name in ("train.txt", "test.txt"):
        (folder / name).write_bytes(text)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        names = {"train.txt": hashlib.sha256(text).hexdigest(), "test.txt": None}
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(
            catalogue,
            "DATA_SETS",
            {"toy": catalogue.DataSet("toy", url, names, "columns")},
        )
        monkeypatch.setattr(
            catalogue.platformdirs, "user_cache_path", lambda _: tmp_path / "cache"
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_a_set_is_downloaded_once(upstream):
    assert catalogue.load("toy").train.corpus.labels == ["X", "Y"]
    (upstream / "train.txt").unlink()
    assert catalogue.load("toy").train.corpus.labels == ["X", "Y"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("train.txt", None, "404"),
        ("train.txt", b"a Z\n", "SHA-256"),
        ("test.txt", b"<p>\nSign in\nto go\n", "columns"),
    ],
)
def test_a_failed_download_says_what_to_fetch_and_caches_nothing(
    upstream, name, content, cause
):
    (upstream / name).write_bytes(content) if content else (upstream / name).unlink()
    with pytest.raises(hcjax.InputError, match=f"{name}.*{cause}.*--data_dir"):
        catalogue.load("toy")
    assert not list((upstream.parent / "cache").rglob(name))


def test_a_missing_file_says_where_to_get_it(tmp_path):
    with pytest.raises(
        hcjax.InputError, match=r"ocr-letters.letter\.data\.gz.*stanford"
    ):
        catalogue.load("hw_small", str(tmp_path))
