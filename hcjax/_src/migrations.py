"""The one place that brings what users stored with an older release up to date.

These values are history, and never change. A new setting gets a line here, with the
value under which older models answer as they did. Nothing of hcjax is imported.
"""

import pathlib
import sys
from collections.abc import Mapping
from typing import Any

FLAGS_HEADER = "# The flags of a run, in format 3.\n"
_SEARCHES = ("hc_search", "c_search")

# The settings that format 1 lacks.
_ENCODER: dict[str, Any] = {"pretrained": None, "pretrained_layers": None}
_TUNED = _ENCODER | {"finetune": False, "finetune_layers": None}
_TUNED |= {"finetune_epochs": 3, "finetune_learning_rate": None}
_LISTS = _TUNED | {"vectors": None, "gazetteer": None}
_SINCE_1 = {"policy_beam": None, "samples": 1, "temperature": 1.0, "opinions": None}
_SINCE_1_BY_TASK: dict[str, dict[str, Any]] = {
    "sequence": _LISTS | {"outputs": None},
    "grid": _TUNED,
    "graph": _TUNED,
    "multilabel": _TUNED,
    "parse": _LISTS | {"read_tags": True},
    "entity_relation": _LISTS | {"find_spans": False},
    "matching": _ENCODER,
    "transduce": {"outputs": None},
}
# The steps and the width that format 1 left to the defaults of its release.
_SEARCH_1 = {
    "sequence": (5, 32),
    "grid": (20, 32),
    "graph": (10, 8),
    "multilabel": (10, 16),
    "parse": (3, 8),
    "entity_relation": (3, 8),
    "matching": (4, 8),
    "transduce": (2, 8),
}

# The tasks whose models held training words up to format 2.
_WORDED = ("sequence", "graph", "multilabel", "coreference", "transduce")
# Those that formats 1 and 2 left open, and that a model of format 3 states.
_USUAL = (
    *("opinions", "steps", "width", "top_k", "rounds", "loss"),
    *("source_unit", "target_unit", "window", "affixes", "shape"),
)
_SINCE_2 = {
    "search_budget": None,
    "search_method": None,
    "target_cost": None,
    "prefix_heuristic": False,
    "effort": "usual",
    "expert_method": "samples",
    "expert_budget": 32,
}
_SEQUENCE_SINCE_2 = {"dense_window": 0, "head": False}
# Defaults of sequences up to format 2, which now depend on the data.
_NOW_OPEN = {"policy_algorithm": "recurrent", "miss_cost": 4.0, "holdout": 0.05}
# In format 2 any of these asked for the rankers, by differing from its default.
_RANKING = (
    *("shortlist", "folds", "dagger_rounds", "relaxed", "cost_loss", "stack", "whole"),
    *("ranker_learning_rate", "ranker_epochs", "heuristic_encoder", "cost_encoder"),
    *("order", "heuristic_order", "input_order", "heuristic_input_order"),
)


def upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """A model's content, as the present version would have written it."""
    version = 2 if "usual" in saved else saved.get("version", 1)  # old pickles lack it
    for step in (_from_1, _from_2)[version - 1 :]:
        saved = step(saved)
    return saved


def implied_by(
    flags: str, defaults: Mapping[str, Any], present: Mapping[str, Any]
) -> dict[str, Any]:
    """The settings that an older `flags.txt` meant, and doesn't state.

    Args:
        flags: its text.
        defaults: of the task's settings.
        present: the settings of the command that reads it.
    """
    if FLAGS_HEADER in flags:
        return {}
    given = dict(line[2:].partition("=")[::2] for line in flags.splitlines())
    implied: dict[str, Any] = {}
    if "warm_start" in given:  # its model kept these apart from its settings
        implied = {n: present[n] for n in _USUAL if n in present and n not in given}
    elif given.get("algorithm") in _SEARCHES and "opinions" not in given:
        usual = defaults["opinions"]
        if given.get("find_spans") == "True" and "pretrained" in given:
            usual = usual or "network"
        changed = (given[n] != str(defaults.get(n)) for n in _RANKING if n in given)
        ranks = any(changed) or given.get("roles") == "LC"
        if "samples" not in given:  # of format 1
            implied["opinions"] = "none"
        elif ranks and usual and "rankers" not in usual:
            implied["opinions"] = f"{usual},rankers"
    if given.get("task") == "sequence":
        implied |= _SEQUENCE_SINCE_2
        for name, default in _NOW_OPEN.items():
            implied |= {name: default} if given.get(name) == str(default) else {}
    # Only a tagger's words are no part of its checkpoints' digest.
    if "keep_words" not in given and given.get("task") in _WORDED[1:]:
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


def alias_old_modules() -> None:
    """A pickle of format 1 looks for `Tagger` in a module that is gone."""
    for name in ("hcjax._src.pipeline", "hcjax._src.pipeline.tagger"):
        sys.modules[name] = sys.modules["hcjax"]


def _from_1(saved: dict[str, Any]) -> dict[str, Any]:
    task, split = saved["settings"]["task"], saved["settings"]["split"]
    problem, (steps, width) = dict(saved["problem"]), _SEARCH_1[task]
    usual = {"steps": steps, "width": width, "rounds": 4, "opinions": "none"}
    if task == "sequence":
        usual["loss"] = "span_errors" if problem["vocabulary"]["scheme"] else "hamming"
        problem["vocabulary"] = problem["vocabulary"] | {"names": {}}
    if task == "multilabel":
        usual["steps"] = max(steps, problem["largest"])
    if saved.get("integers"):
        problem["integers"] = True
    # Each task had one set that was cross-validated, if any.
    name = {"graph": "webkb", "entity_relation": "conll04"}.get(task)
    return saved | {
        "settings": _SINCE_1 | _SINCE_1_BY_TASK[task] | saved["settings"],
        "usual": usual,
        "problem": problem,
        "training": {"seen": [[name, split]] if split else []},
    }


def _from_2(saved: dict[str, Any]) -> dict[str, Any]:
    """Its table of `usual` values goes into the settings that were left open."""
    s, usual = _SINCE_2 | saved["settings"], dict(saved["usual"])
    own = ":" in s["task"]
    if own or s["task"] == "sequence":  # its parts say that
        del usual["width"]
    if own:
        del usual["opinions"]
    if s["task"] == "sequence":
        s |= _SEQUENCE_SINCE_2
    if s["task"] == "translate":
        s["lora"] = None
    if s["task"] == "transduce":
        usual |= {
            f"{n}_unit": saved["problem"][n]["unit"] for n in ("source", "target")
        }
    in_force = {
        name: usual[name] for name in _USUAL if name in usual and s.get(name, 0) is None
    }
    s |= in_force
    names = {name.strip() for name in (s["opinions"] or "rankers").split(",")}
    if s["algorithm"] == "c_search" and not names & {"rankers", "none"}:
        s["algorithm"] = "hc_search"  # with no rankers, the two were one
    if s["task"] in _WORDED:  # its words stay
        s.setdefault("keep_words", False)
    return saved | {
        "settings": s,
        "training": saved["training"] | {"in_force": in_force},
    }
