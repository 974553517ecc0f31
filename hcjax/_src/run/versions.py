"""Bringing the content of an older model file up to the present format.

These values are history, and never change. A new setting gets a line here, with the
value under which older models answer as they did.
"""

import pathlib
from typing import Any

# The settings that format 1 lacks.
_SINCE_1 = {"policy_beam": None, "samples": 1, "temperature": 1.0, "opinions": None}
_SINCE_1_BY_TASK = {task: {"outputs": None} for task in ("sequence", "transduce")}

# The tasks whose models held training words up to format 2.
_WORDED = ("sequence", "graph", "multilabel", "coreference", "transduce")
_SEARCHES = ("hc_search", "c_search")

# Those of a pretrained stage.
_ENCODER: dict[str, Any] = {"pretrained": None, "pretrained_layers": None}
_TUNED = _ENCODER | {"finetune": False, "finetune_layers": None}
_TUNED |= {"finetune_epochs": 3, "finetune_learning_rate": None}
_LISTS = _TUNED | {"vectors": None, "gazetteer": None}
_NO_STAGE = dict.fromkeys(("grid", "graph", "multilabel"), _TUNED)
_NO_STAGE["matching"] = _ENCODER
_NO_STAGE |= {"sequence": _LISTS}
_NO_STAGE["parse"] = _LISTS | {"read_tags": True}
_NO_STAGE["entity_relation"] = _LISTS | {"find_spans": False}

# What format 1 left to the defaults of its release.
_USUAL_1: dict[str, Any] = {
    "beam_width": 4,
    "rounds": 4,
    "units": 128,
    "policy_beam": 8,
    "opinions": "none",
}
_USUAL_1_BY_TASK: dict[str, dict[str, Any]] = {
    "sequence": {"steps": 5, "width": 32, "shortlist": 8, "states": 48},
    "grid": {"steps": 20, "width": 32},
    "graph": {"steps": 10, "width": 8},
    "multilabel": {"steps": 10, "width": 16},
    "parse": {"steps": 3, "width": 8},
    "entity_relation": {"steps": 3, "width": 8},
    "matching": {"steps": 4, "width": 8, "units": 32},
    "transduce": {"steps": 2, "width": 8},
}


def upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """A model's content, as the present version would have written it."""
    return _from_2(saved if "usual" in saved else _from_1(saved))


def implied_by(flags: str) -> dict[str, Any]:
    """The settings that an older release's `flags.txt` meant, and had no flag for."""
    given = dict(line.partition("=")[::2] for line in flags.splitlines())
    implied: dict[str, Any] = {}
    if "--samples" not in given and given.get("--algorithm") in _SEARCHES:
        implied["opinions"] = "none"
    # Only a tagger's words are no part of its checkpoints' digest.
    if "--keep_words" not in given and given.get("--task") in _WORDED[1:]:
        implied["keep_words"] = True
    return implied


def as_digested(state: dict[str, Any], pretrained: str | None) -> dict[str, Any]:
    """A problem's state as every release has digested it, so that old runs go on."""
    state = dict(state)
    if isinstance(state.get("vocabulary"), dict):  # format 1 has no names
        state["vocabulary"] = state["vocabulary"] | {"names": None}
    encoder = state["stage"]["encoder"] if pretrained and "stage" in state else None
    if encoder and not encoder["revision"]:  # format 2 has the folder's path
        folder = pathlib.Path(str(pretrained)).expanduser().resolve()
        encoder = encoder | {"name": pretrained, "source": str(folder)}
        state["stage"] = state["stage"] | {"encoder": encoder}
    return state


def _from_2(saved: dict[str, Any]) -> dict[str, Any]:
    """Its words stay."""
    if saved["settings"]["task"] not in _WORDED:
        return saved
    return saved | {"settings": {"keep_words": False} | saved["settings"]}


def _from_1(saved: dict[str, Any]) -> dict[str, Any]:
    task, split = saved["settings"]["task"], saved["settings"]["split"]
    usual = _USUAL_1 | _USUAL_1_BY_TASK[task]
    if task == "sequence":
        spans = saved["problem"]["vocabulary"]["scheme"]
        usual["loss"] = "span_errors" if spans else "hamming"
        vocabulary = {"vocabulary": saved["problem"]["vocabulary"] | {"names": {}}}
        saved = saved | {"problem": saved["problem"] | vocabulary}
    if task == "multilabel":
        usual["steps"] = max(usual["steps"], saved["problem"]["largest"])
    if saved.get("integers"):
        saved = saved | {"problem": saved["problem"] | {"integers": True}}
    # Each task had one set that was cross-validated, if any.
    name = {"graph": "webkb", "entity_relation": "conll04"}.get(task)
    lacking = _SINCE_1 | _SINCE_1_BY_TASK.get(task, {}) | _NO_STAGE.get(task, {})
    return saved | {
        "settings": lacking | saved["settings"],
        "usual": usual,
        "training": {"seen": [[name, split]] if split else []},
    }
