"""Downloads by the Hub's own client, from a server on loopback."""

import hashlib
import http.server
import shutil
import threading
import time

import numpy as np
import pytest
from huggingface_hub import constants

from hcjax import InputError
from hcjax._src.pretrained import checkpoint

COMMIT = "c" * 40
# By a model's name: the status, and the Hub's code for the error.
FAULTS = {
    "made/none": (401, "RepoNotFound"),
    "made/gated": (403, "GatedRepo"),
    "made/barred": (403, ""),
    "made/down": (503, ""),
    "made/mirrored": (404, ""),
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        repository, _, rest = self.path[1:].partition("/resolve/")
        revision, _, name = rest.partition("/")
        self.server.asked.append(name)
        path, (status, code) = self.server.folder / name, (200, "")
        if repository in FAULTS:
            status, code = FAULTS[repository]
        elif revision not in ("main", COMMIT):
            status, code = 404, "RevisionNotFound"
        elif not path.is_file():
            status, code = 404, "EntryNotFound"
        content = path.read_bytes() if status == 200 else b""
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", len(content))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    """It serves a copy of a BERT under any name but those of `FAULTS`."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.asked = tmp_path / "served", []
        shutil.copytree(tiny("bert")[0], server.folder)
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address
            + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(time, "sleep", lambda _: None)  # between the client's tries
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("made/none", "the Hub has no such model"),
        ("made/up@v2", "but no revision v2 of it"),
        ("made/gated", "the model is gated.*hf auth login"),
        ("made/barred", "refused access.*HTTP 403"),
        ("made/down", "out of reach .HTTP 503.*hf download made/down --local-dir"),
        ("made/mirrored", "the Hub has no config.json under that name"),
    ],
)
def test_each_fault_of_the_hub_has_its_own_message(hub, name, message):
    with pytest.raises(InputError, match=f"^--pretrained={name}: .*{message}"):
        checkpoint.find(name)


def test_a_hub_that_does_not_answer_is_out_of_reach(hub, monkeypatch):
    monkeypatch.setattr(Handler, "do_HEAD", lambda self: None)
    with pytest.raises(InputError, match="out of reach"):
        checkpoint.find("made/up")


def test_a_model_without_safetensors_is_not_said_to_be_offline(hub):
    (hub.folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"made/up: it has no model\.safetensors$"):
        checkpoint.find("made/up")


def test_a_refused_model_s_weights_are_not_downloaded(hub):
    (hub.folder / "tokenizer_config.json").write_text('{"unk_token": "[PAD]"}')
    with pytest.raises(InputError, match="its unk_token is"):
        checkpoint.find("made/up")
    assert "model.safetensors" not in hub.asked


def test_shards_are_downloaded_once_and_each_counts_in_the_digest(hub, tiny):
    folder, model = tiny("bert")
    (hub.folder / "model.safetensors").unlink()
    model.save_pretrained(hub.folder, max_shard_size="10KB")
    found = checkpoint.find("made/up")
    np.testing.assert_equal(found.load(2)[1], checkpoint.find(str(folder)).load(2)[1])
    hub.asked.clear()
    assert checkpoint.find(f"made/up@{COMMIT}").digest == found.digest
    assert not hub.asked and found.revision == COMMIT

    assert checkpoint.find(str(hub.folder)).digest == found.digest
    _, *_, last = sorted(hub.folder.glob("model-*.safetensors"))
    last.write_bytes(last.read_bytes()[:-4] + b"1234")
    assert checkpoint.find(str(hub.folder)).digest != found.digest
