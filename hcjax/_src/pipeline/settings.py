"""The settings of a model. The command line has a flag for each. No JAX is imported."""

import dataclasses
import math
from typing import Any

from hcjax._src.core.errors import InputError

POLICY_ALGORITHMS = ("independent", "recurrent", "dagger", "searn", "aggrevate", "lols")
ROLES = ("HC", "HH", "CC", "HL", "LC", "LL")
_WHO = ("reference", "learned", "mixed")


def option(
    default: Any, text: str, *choices: str, least: float = 0, most: float = math.inf
) -> Any:
    """A field, with its help and the values that it may take."""
    metadata = {"help": text, "choices": choices, "least": least, "most": most}
    return dataclasses.field(default=default, metadata=metadata)


def check(options: Any) -> None:
    """Holds each field of a dataclass to what its `option` allows."""
    for field in dataclasses.fields(options):
        value, rule = getattr(options, field.name), field.metadata
        if value is not None and rule["choices"] and value not in rule["choices"]:
            wanted = "one of " + ", ".join(rule["choices"])
        elif type(value) in (int, float) and not (
            rule["least"] <= value <= rule["most"] and math.isfinite(value)
        ):
            bound = "or more" if rule["most"] == math.inf else f"to {rule['most']}"
            wanted = f"{rule['least']} {bound}"
        else:
            continue
        raise InputError(f"--{field.name} must be {wanted}, not {value}")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """None leaves a setting to the data, or to the algorithm's preset."""

    task: str = option("sequence", "What is predicted.", "sequence")
    algorithm: str = option(
        "hc_search", "The method.", "hc_search", "c_search", *POLICY_ALGORITHMS
    )
    policy_algorithm: str = option(
        "recurrent",
        "What trains the policy under hc_search and c_search.",
        *POLICY_ALGORITHMS,
    )
    loss: str | None = option(
        None,
        "What training minimises. By default span_errors for span labels, else"
        " hamming.",
        "hamming",
        "vowel_consonant",
        "span_errors",
        "span_f1",
    )
    miss_cost: float = option(
        4.0,
        "Under span_errors, what a missed span costs when a wrong one costs 1.",
        least=0.01,
    )
    seed: int = option(0, "Fixes every random choice.", most=2**31 - 1)

    # Features of text.
    window: int | None = option(
        None,
        "Neighbours seen on each side. By default 2 for words, 0 for bags of features.",
        most=50,
    )
    affixes: int | None = option(
        None,
        "The longest prefix and suffix. By default 4 for the word, else 0.",
        most=20,
    )
    shape: bool | None = option(
        None, "Word shape, and a lower-cased window. By default for the word only."
    )
    hash_bits: int = option(24, "The size of a feature's hash.", least=1, most=30)

    # The policy.
    history: int = option(1, "Earlier labels that the policy sees.", most=20)
    hidden: int = option(
        0,
        "Units of a hidden layer over the features, in the policy and the rankers; 0"
        " is linear.",
    )
    shared_hidden: bool = option(
        True, "Whether the policy's labels share that layer, or each has its own."
    )
    roll_in: str | None = option(None, "Who reaches the states to learn from.", *_WHO)
    roll_out: str | None = option(
        None, "Who finishes after a deviation.", "none", *_WHO
    )
    mixing: str | None = option(
        None, "How often a mixed policy tosses its coin.", "state", "roll_out"
    )
    beta: float | None = option(
        None,
        "The reference's share when mixed; for searn, each new policy's weight.",
        least=0.001,
        most=1,
    )
    rounds: int | None = option(None, "Policies that searn trains.", least=1)
    roll_out_horizon: int | None = option(
        None, "Steps of a roll-out, after which the reference finishes."
    )
    time_steps: int | None = option(
        None, "Deviate at only so many steps of an example.", least=1
    )
    actions: int | None = option(None, "Try only so many actions at a step.", least=2)
    action_choice: str | None = option(
        None, "How those actions are picked.", "top_k", "sampled"
    )

    # The search.
    space: str = option("lds", "The space of complete outputs.", "lds", "flipbit")
    top_k: int | None = option(
        None, "Offer only the policy's k best other labels at each position.", least=1
    )
    width: int | None = option(
        None,
        "Offer only so many discrepancies, where the policy was least sure. By"
        " default all, or 32 with a history above 1.",
        least=1,
    )
    strategy: str = option(
        "greedy", "The search strategy.", "greedy", "beam", "best_first"
    )
    steps: int = option(5, "The time bound: steps of search.", least=1)
    beam_width: int = option(4, "Open nodes kept by beam and best_first.", least=1)
    roles: str = option(
        "HC",
        "What guides and what selects in evaluation, of H, C and the true loss L."
        " Training with LC trains C under L.",
        *ROLES,
    )

    # The rankers.
    order: int = option(
        2, "Label n-grams: 1 is pairs, 2 adds triples, 3 quadruples.", most=10
    )
    input_order: int = option(
        0, "N-grams up to this order are joined with the input's features.", most=4
    )
    heuristic_order: int | None = option(
        None, "H's order, if it is not --order.", most=10
    )
    heuristic_input_order: int = option(0, "As --input_order, for H.", most=4)
    ngram_scale: float = option(1.5, "The value of a label n-gram as a feature.")
    folds: int = option(3, "Folds of cross-fitting; 1 turns it off.", least=1)
    dagger_rounds: int = option(0, "Rounds of DAgger for the heuristic.")
    relaxed: bool = option(
        True, "Whether C need only rank one of the best outputs first."
    )

    # Training.
    rank_loss: str | None = option(
        None,
        "By default softmax, or hinge for passive_aggressive.",
        "softmax",
        "hinge",
        "slack_hinge",
    )
    margin: float = option(2.0, "Scales the margin √Δ of the rank loss.", least=0.01)
    optimizer: str = option(
        "adagrad", "The optimiser.", "adagrad", "adam", "sgd", "passive_aggressive"
    )
    learning_rate: float | None = option(
        None,
        "Its step size; for passive_aggressive, the limit on a step. By default it"
        " suits the optimiser.",
        least=1e-9,
    )
    epochs: int | None = option(
        None, "Passes over the data. By default 3 to 20, more for less data.", least=1
    )
    batch_tokens: int | None = option(
        None,
        "Tokens in a batch, roughly. By default up to 1024, fewer for less data.",
        least=1,
    )
    l2: float = option(
        1.0, "The penalty on squared weights, for the whole training set."
    )
    dropout: float = option(
        0.0, "The share of input features hidden in training.", most=0.99
    )
    patience: int = option(
        5,
        "Stop after so many epochs with no gain on development data; 0 never stops"
        " early.",
    )
    holdout: float = option(
        0.05,
        "Without --dev, the share of the training data that serves for it, if that is"
        " 50 sequences or more.",
        most=0.9,
    )

    def __post_init__(self) -> None:
        check(self)
        if self.width is not None and self.space != "lds":
            raise InputError("--width applies only to --space=lds")
        if not self.searches and self.roles not in ("HC", "LL"):
            raise InputError(
                f"--roles={self.roles} needs rankers, and {self.algorithm} has none"
            )
        if self.optimizer == "passive_aggressive" and self.rank_loss == "softmax":
            raise InputError("--optimizer=passive_aggressive needs a hinge --rank_loss")

    @property
    def searches(self) -> bool:
        """Whether the model has rankers, or is a policy alone."""
        return self.algorithm not in POLICY_ALGORITHMS
