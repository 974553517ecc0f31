"""The tasks: where their defaults are not those of `Settings`, and what they offer."""

from typing import Any

_NEURAL = {"encoder": "bilstm", "dropout": 0.25}
_RESIDUAL = {"ranker_learning_rate": 0.05, "ranker_epochs": 4, "patience": 0}

DEFAULTS: dict[str, dict[str, Any]] = {
    "sequence": {},
    "grid": {
        "policy_algorithm": "dagger",
        "space": "flipbit",
        "l2": 3.0,
        "window": 1,
        "input_order": 1,
        "heuristic_input_order": 1,
        "stack": "alone",
    },
    "graph": {
        "policy_algorithm": "dagger",
        "space": "flipbit",
        "stack": "alone",
        "l2": 5.0,
        "dropout": 0.5,
        "patience": 0,
    },
    "multilabel": {
        "loss": "example_f1",
        "hidden": 256,
        "space": "flipbit",
        "order": 1,
        "stack": "alone",
        "cost_loss": "risk",
        "margin": 0.1,
        "learning_rate": 0.05,
        "dropout": 0.3,
        "patience": 0,
    },
    "parse": {**_RESIDUAL, **_NEURAL, "policy_algorithm": "aggrevate"},
    "entity_relation": {
        **_RESIDUAL,
        "policy_algorithm": "dagger",
        "miss_cost": 2.0,
        "learning_rate": 0.1,
        "dropout": 0.3,
    },
    "matching": {
        **_RESIDUAL,
        "policy_algorithm": "dagger",
        "hidden": 32,
        "learning_rate": 0.05,
    },
    "transduce": {**_RESIDUAL, **_NEURAL, "history": 3, "margin": 1.0},
}

# What only some tasks offer.
BASELINES = ("crf", "ssvm", "perceptron", "cascades")  # for sequences
LOSSES = {
    "sequence": ("hamming", "vowel_consonant", "span_errors", "span_f1"),
    "multilabel": ("hamming", "example_f1", "intersection_over_union", "exact_match"),
}
ENCODERS = {
    "sequence": ("mlp", "conv", "bilstm"),
    "grid": ("mlp", "conv"),
    "graph": ("mlp", "messages"),
    "parse": ("bilstm",),
    "transduce": ("bilstm",),
}
