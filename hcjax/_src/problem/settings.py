"""The settings of a model. The command line has a flag for each. No JAX is imported."""

import dataclasses
from typing import Any

from hcjax._src.core.errors import InputError
from hcjax._src.problem.conflicts import check_together
from hcjax._src.problem.defaults import BASELINES, DEFAULTS, ENCODERS, LOSSES
from hcjax._src.problem.fields import applies, check, check_applies, option

POLICY_ALGORITHMS = ("independent", "recurrent", "dagger", "searn", "aggrevate", "lols")
ROLES = ("HC", "HH", "CC", "HL", "LC", "LL")
SEARCHING = ("strategy", "steps", "beam_width", "top_k", "width", "shortlist")
_WHO = ("reference", "learned", "mixed")
_ENCODERS = ("linear", "mlp", "conv", "bilstm", "messages")
_UNITS = ("character", "word")
_LABELLING = "sequence grid graph multilabel"
_ORDERED = "sequence grid multilabel"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """None leaves a setting to the data, or to the algorithm's preset."""

    task: str = option("sequence", "What is predicted.", *DEFAULTS)
    algorithm: str = option(
        "hc_search",
        "The method.",
        "hc_search",
        "c_search",
        *POLICY_ALGORITHMS,
        *BASELINES,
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
        *dict.fromkeys(name for names in LOSSES.values() for name in names),
        only=" ".join(LOSSES),
    )
    miss_cost: float = option(
        4.0,
        "What a missed span (under span_errors) or relation costs, when a wrong one"
        " costs 1.",
        least=0.01,
        only="sequence entity_relation",
    )
    split: int | None = option(
        None, "Of a named set that is cross-validated, the one split to run.", least=1
    )
    seed: int = option(0, "Fixes every random choice.", most=2**31 - 1)

    # Features.
    window: int | None = option(
        None,
        "How far features reach: tokens on each side, patches, or links. By default 2"
        " for words, 0 for bags of features.",
        most=50,
        only="sequence grid graph",
    )
    affixes: int | None = option(
        None,
        "The longest prefix and suffix. By default 4 for the word, else 0.",
        most=20,
        only="sequence",
    )
    shape: bool | None = option(
        None,
        "Word shape, and a lower-cased window. By default for the word only.",
        only="sequence",
    )
    hash_bits: int = option(
        24, "The size of a feature's hash.", least=1, most=30, only="sequence"
    )
    grid: str = option("10x10", "Rows and columns of patches.", only="grid")
    unknown: int = option(
        255,
        "The class of pixels that have none, as any below 0 is.",
        least=-1,
        only="grid",
    )

    source_unit: str | None = option(
        None,
        "The symbols of the input. By default words, if most rows have a space.",
        *_UNITS,
        only="transduce",
    )
    target_unit: str | None = option(
        None, "The same for the output.", *_UNITS, only="transduce"
    )

    # The policy.
    encoder: str = option(
        "linear",
        "How the policy, or a baseline, reads its input.",
        *_ENCODERS,
        only=" ".join(ENCODERS),
    )
    layers: int = option(
        2, "Of a neural encoder.", least=1, most=10, only=" ".join(ENCODERS)
    )
    history: int = option(
        1, "Earlier labels that the policy sees.", most=20, only="sequence transduce"
    )
    easy_first: bool = option(
        False,
        "The policy picks the token to label next, and sees both its sides.",
        only="sequence",
    )
    passes: int = option(
        3,
        "Visits to each node, outward and inward by turns.",
        least=1,
        most=20,
        only="graph",
    )
    hidden: int = option(
        0,
        "Units of a hidden layer over the features, in the policy and the rankers; 0"
        " is linear. In a neural encoder, the units of each layer, by default 128.",
    )
    shared_hidden: bool = option(
        True,
        "Whether the policy's labels share that layer, or each has its own.",
        only=_LABELLING,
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
    space: str = option(
        "lds", "The space of complete outputs.", "lds", "flipbit", only=_LABELLING
    )
    top_k: int | None = option(
        None, "Offer only the policy's k best other labels at each position.", least=1
    )
    width: int | None = option(
        None,
        "Offer only so many discrepancies, where the policy was least sure. By"
        " default all on a chain with a history of 1, and else 8 to 32. Of cascades,"
        " the most states at a position, by default 48.",
        least=1,
    )
    strategy: str | None = option(
        None,
        "The search strategy. By default greedy, or beam if --beam_width is given.",
        *("greedy", "beam", "best_first"),
    )
    steps: int | None = option(
        None,
        "The time bound: steps of search. By default 20 for grids, 10 for graphs, 10"
        " or the size of the largest for label sets, and else 2 to 5.",
        least=1,
    )
    beam_width: int | None = option(
        None, "Open nodes kept by beam and best_first. By default 4.", least=1
    )
    shortlist: int | None = option(
        None,
        "C sees only so many outputs a step, the best by H. By default all, or 8 with"
        " --whole.",
        least=1,
    )
    roles: str = option(
        "HC",
        "What guides and what selects in evaluation, of H, C and the true loss L."
        " Training with LC trains C under L.",
        *ROLES,
    )

    # The rankers.
    order: int = option(
        2,
        "Label n-grams: 1 is pairs, 2 adds triples, 3 quadruples.",
        most=10,
        only=_ORDERED,
    )
    input_order: int = option(
        0,
        "N-grams up to this order are joined with the input's features.",
        most=4,
        only="sequence grid",
    )
    heuristic_order: int | None = option(
        None, "H's order, if it is not --order.", most=10, only=_ORDERED
    )
    heuristic_input_order: int = option(
        0, "As --input_order, for H.", most=4, only="sequence grid"
    )
    heuristic_encoder: str = option(
        "linear", "How H reads its input.", *_ENCODERS, only="sequence grid graph"
    )
    cost_encoder: str = option(
        "linear", "How C reads its input.", *_ENCODERS, only="sequence grid graph"
    )
    whole: bool = option(
        False, "C also has a BiLSTM that reads all the labels.", only="sequence"
    )
    stack: str = option(
        "off",
        "Whether they see the policy's scores: beside the input's features, or alone.",
        "off",
        "beside",
        "alone",
        only=_LABELLING,
    )
    ngram_scale: float = option(
        1.5, "The value of a label n-gram as a feature.", only=_LABELLING
    )
    folds: int = option(3, "Folds of cross-fitting; 1 turns it off.", least=1)
    dagger_rounds: int = option(0, "Rounds of DAgger for the heuristic.")
    relaxed: bool = option(
        True, "Whether C need only rank one of the best outputs first."
    )

    alpha: float = option(
        0.0,
        "Cascades prune between the mean max-marginal, at 0, and the best score, at 1.",
        most=1,
        only="sequence",
    )

    # Training.
    rank_loss: str | None = option(
        None,
        "By default softmax, or hinge for passive_aggressive.",
        "softmax",
        "hinge",
        "slack_hinge",
    )
    cost_loss: str | None = option(
        None,
        "C's, if it is not --rank_loss. risk is the expected true loss.",
        "softmax",
        "hinge",
        "slack_hinge",
        "risk",
    )
    margin: float = option(2.0, "Scales the margin √Δ of the rank loss.", least=0.01)
    optimizer: str | None = option(
        None,
        "By default adagrad, or adam for a module with a neural encoder.",
        *("adagrad", "adam", "sgd", "passive_aggressive"),
    )
    learning_rate: float | None = option(
        None,
        "Its step size; for passive_aggressive, the limit on a step. By default it"
        " suits the optimiser.",
        least=1e-9,
    )
    epochs: int | None = option(
        None, "Passes over the data. By default 3 or more, more for less data.", least=1
    )
    ranker_learning_rate: float | None = option(
        None, "H's and C's, if it is not --learning_rate.", least=1e-9
    )
    ranker_epochs: int | None = option(
        None, "H's and C's, if they are not --epochs.", least=1
    )
    batch_tokens: int | None = option(
        None,
        "Tokens, patches, nodes or label sets in a batch, roughly. By default up to"
        " 1024, fewer for less data.",
        least=1,
    )
    l2: float = option(
        1.0,
        "The penalty on squared weights, for the whole training set.",
    )
    neural_l2: float = option(
        0.0, "The same for a module with a neural encoder.", only=" ".join(ENCODERS)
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
        " 50 examples or more.",
        most=0.9,
    )

    def __post_init__(self) -> None:
        check(self)
        check_together(self)

    @classmethod
    def of(cls, task: str = "sequence", **given: Any) -> "Settings":
        """A task's defaults, and then the given settings."""
        return cls(task=task, **DEFAULTS.get(task, {})).changed(**given)

    def changed(self, **given: Any) -> "Settings":
        """Other values for some settings, which must apply to the task."""
        if given.get("task", self.task) != self.task:
            raise InputError(f"this is for --task={self.task}, not {given['task']}")
        check_applies(self, given, self.task)
        return dataclasses.replace(self, **given)

    def searching(self, **given: Any) -> "Settings":
        """The same for a trained model."""
        if given.get("beam_width") and self.strategy == "greedy":
            given = {"strategy": None, **given}
        if set(given) & set(SEARCHING) and given.get("roles", self.roles) == "HC":
            self.check_searches("search to change")
        return self.changed(**given)

    def check_searches(self, lacks: str) -> None:
        """Raises for a policy alone or a baseline, and says what that `lacks`."""
        if not self.searches:
            raise InputError(f"a {self.algorithm} model has no {lacks}")

    def applicable(self) -> dict[str, Any]:
        """The settings that apply to the task, by name."""
        fields = [f for f in dataclasses.fields(self) if applies(f, self.task)]
        return {field.name: getattr(self, field.name) for field in fields}

    @property
    def grid_shape(self) -> tuple[int, int]:
        """Rows and columns."""
        sides = self.grid.split("x")
        return int(sides[0]), int(sides[-1])

    @property
    def strategy_name(self) -> str:
        """How search goes."""
        return self.strategy or ("beam" if self.beam_width else "greedy")

    @property
    def policy_name(self) -> str:
        """What trains the policy."""
        return self.policy_algorithm if self.searches else self.algorithm

    @property
    def sees_labels(self) -> bool:
        """Whether the policy sees its own earlier decisions."""
        return self.policy_name != "independent"

    @property
    def searches(self) -> bool:
        """Whether the model has rankers, or is a policy alone."""
        return self.algorithm in ("hc_search", "c_search")
