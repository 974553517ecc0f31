"""The settings that every task has. No JAX is imported, so that help comes at once."""

import dataclasses
import logging
from typing import Any, Self

from hcjax._src.core.errors import InputError
from hcjax._src.problem.options import Field, Options, names, option

BEAM_LEARNERS = ("early_update", "laso", "max_violation")
POLICY_ALGORITHMS = (
    "independent",
    "recurrent",
    "dagger",
    "searn",
    "aggrevate",
    "lols",
    *BEAM_LEARNERS,
)
BASELINES = ("crf", "ssvm", "perceptron", "cascades")
HOLDOUT, LEAST_DEV = 0.05, 50  # fewer examples would stop training by chance
_SEARCHES = ("hc_search", "c_search", "expert_iteration")
METHODS = ("lazy", "beam", "smc", "samples", "local")
ROLES = ("HC", "HH", "CC", "HL", "LC", "LL")
SEARCHING = (
    "search_budget",
    "search_method",
    "strategy",
    "steps",
    "beam_width",
    "top_k",
    "width",
    "shortlist",
    "samples",
    "temperature",
)
# Those that only the rankers read, where a task has them.
_RANKING = (
    "shortlist folds dagger_rounds relaxed cost_loss stack whole ranker_learning_rate"
    " ranker_epochs heuristic_encoder cost_encoder order heuristic_order input_order"
    " heuristic_input_order"
)
# What a model has where it leaves a setting open. To change one, migrate saved models.
BEAM_WIDTH, POLICY_BEAM, LDS_WIDTH, CASCADE_WIDTH = 4, 8, 32, 48
_WHO = ("reference", "learned", "mixed")


class Settings(Options):
    """The settings of a model, each of which is a flag and an `Estimator`'s argument.

    A problem's subclass adds its own with `option`, and gives others new defaults as
    `name = value`. None leaves a setting to the data, or to the algorithm's preset.
    """

    _UNITS = 128  # of a layer that a module must have, where --hidden is 0

    task: str = option(
        "sequence",
        "What is predicted: a built-in task, or a hcjax.Problem of your own.",
    )
    algorithm: str = option(
        "hc_search",
        "The method.",
        *_SEARCHES,
        *POLICY_ALGORITHMS,
        *BASELINES,
    )
    effort: str = option(
        "usual",
        "quick trains a greedy policy alone. thorough chooses the encoder, the scorers,"
        " the space and the budget on held-out data, and takes many times as long.",
        *("quick", "usual", "thorough"),
    )
    policy_algorithm: str | None = option(
        "recurrent",
        "What trains the policy under hc_search and c_search. With no default,"
        " aggrevate for a linear tagger of spans, and else recurrent.",
        *POLICY_ALGORITHMS,
    )
    split: int | None = option(
        None, "Of a named set that is cross-validated, the one split to run.", least=1
    )
    seed: int = option(0, "Fixes every random choice.", least=0, most=2**31 - 1)
    encoding: str = option(
        "utf-8", "The files' encoding, unless they have a byte-order mark.", when="read"
    )

    # The policy.
    hidden: int = option(
        0,
        "Units of a hidden layer over the features, in the policy and the rankers; 0"
        " is linear. In a neural encoder, the units of each layer, by default 128.",
        least=0,
        when="model",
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
    rounds: int | None = option(
        4,
        "Policies that searn trains, or rounds of a language model's expert_iteration.",
        least=1,
    )
    roll_out_horizon: int | None = option(
        None, "Steps of a roll-out, after which the reference finishes.", least=0
    )
    time_steps: int | None = option(
        None, "Deviate at only so many steps of an example.", least=1
    )
    actions: int | None = option(None, "Try only so many actions at a step.", least=2)
    action_choice: str | None = option(
        None, "How those actions are picked.", "top_k", "sampled"
    )

    expert_method: str = option(
        "samples", "The search that expert_iteration learns from.", *METHODS
    )
    expert_budget: int = option(32, "Its --search_budget.", least=1, most=10**6)

    # Search under one budget.
    search_budget: int | None = option(
        None,
        "Calls of the policy that search may make for each decision, as a beam of this"
        " width does. In training with no --search_method, held-out data picks one.",
        least=1,
        most=10**6,
        when="any",
    )
    search_method: str | None = option(
        None,
        "How that budget is spent: on lazy discrepancies, a beam, sequential Monte"
        " Carlo, samples, or local search in the task's own space of complete outputs.",
        *METHODS,
        when="any",
    )
    target_cost: float | None = option(
        None,
        "Lazy search ends at an output that costs no more, and expert_iteration"
        " learns from no other.",
        when="any",
    )
    prefix_heuristic: bool = option(
        False,
        "Learn H on prefixes, to steer lazy search, the beam and smc in place of the"
        " policy's surprise.",
        when="any",
    )

    # Search over prefixes.
    policy_beam: int | None = option(
        None,
        "The policy decodes with a beam of so many prefixes, and any C picks among its"
        " outputs in place of a search. By default 1, which is greedy, or 8 for"
        " early_update, laso and max_violation.",
        least=1,
        when="any",
    )
    samples: int = option(
        1,
        "In place of a search, C picks the best of so many outputs: the greedy one, and"
        " samples from the policy.",
        least=1,
        when="any",
    )
    temperature: float = option(
        1.0,
        "Of those samples, and of a --search_method. Lower is nearer to greedy.",
        least=0,
        when="any",
    )

    # The search.
    top_k: int | None = option(
        None,
        "Offer only the policy's k best other labels at each position.",
        least=1,
        when="any",
    )
    width: int | None = option(
        None,
        "Offer only so many discrepancies, where the policy was least sure. With no"
        " default, all on a chain with a history of 1, 4 or 8 for a parser, and else"
        " 32. Of cascades, the most states at a position, by default 48.",
        least=1,
        when="any",
    )
    strategy: str | None = option(
        None,
        "The search strategy. By default greedy, or beam if --beam_width is given.",
        *("greedy", "beam", "best_first"),
        when="any",
    )
    steps: int | None = option(
        5,
        "The time bound: steps of search. With no default, it suits the size of the"
        " graphs or of the label sets.",
        least=1,
        when="any",
    )
    beam_width: int | None = option(
        None,
        "Open nodes kept by beam and best_first. By default 4.",
        least=1,
        when="any",
    )
    shortlist: int | None = option(
        None,
        "C sees only so many outputs a step, the best by H. By default all, or 8 with"
        " --whole.",
        least=1,
        when="any",
    )
    roles: str = option(
        "HC",
        "What guides and what selects in evaluation, of H, C and the true loss L."
        " Training with LC trains C under L.",
        *ROLES,
    )

    # What C weighs.
    opinions: str | None = option(
        None,
        "What C weighs beside the policy's own opinion, parted by commas. Held-out data"
        " sets the weights, and where search may overrule the policy. Any task has"
        " rankers: H and C learned from searches. none is the article's HC-Search: the"
        " rankers alone, unchecked. With no default, the rankers and a problem's own.",
    )

    # The rankers.
    folds: int = option(3, "Folds of cross-fitting; 1 turns it off.", least=1)
    dagger_rounds: int = option(0, "Rounds of DAgger for the heuristic.", least=0)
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
        1.0, "The penalty on squared weights, for the whole training set.", least=0
    )
    dropout: float = option(
        0.0, "The share of input features hidden in training.", least=0, most=0.99
    )
    patience: int = option(
        5,
        "Stop after so many epochs with no gain on development data; 0 never stops"
        " early.",
        least=0,
    )
    holdout: float | None = option(
        HOLDOUT,
        "Without --dev, the share of the training data that serves for it, if that is"
        " 50 examples or more. For a tagger too it is by default 0.05, but a linear"
        " one then needs 100.",
        least=0,
        most=0.9,
    )

    def __init_subclass__(cls) -> None:
        for name in names(Settings):
            if isinstance(vars(cls).get(name), dataclasses.Field):
                raise InputError(
                    f"every task has --{name}; rename that setting, or give the flag a"
                    f" new default as `{name} = value`"
                )
        super().__init_subclass__()

    def __post_init__(self) -> None:
        for name in ("steps", "width", "top_k", "rounds", "opinions"):
            if getattr(self, name) is None:  # that leaves it to the task
                object.__setattr__(self, name, self.__dataclass_fields__[name].default)
        super().__post_init__()
        self.check()

    def check(self) -> None:
        """Raises `InputError` at settings that can't go together."""
        if not self.searches and self.roles not in ("HC", "LL"):
            raise InputError(
                f"--roles={self.roles} needs rankers, and {self.algorithm} has none"
            )
        if self.optimizer == "passive_aggressive" and self.rank_loss == "softmax":
            raise InputError("--optimizer=passive_aggressive needs a hinge --rank_loss")
        if self.algorithm == "c_search" and self.shortlist:
            raise InputError("--shortlist needs H to pick it")
        if self.optimizer == "passive_aggressive" and self.learns_by_beam:
            raise InputError(
                f"--optimizer=passive_aggressive needs a margin, and {self.policy_name}"
                " has none"
            )
        if self.samples > 1 and (self.policy_beam or 1) > 1:
            raise InputError("C picks from --samples or --policy_beam; set one to 1")
        if self.search_method and not self.search_budget:
            raise InputError(
                f"--search_method={self.search_method} needs a --search_budget"
            )
        if (
            self.search_budget
            and self.searches
            and self.samples * (self.policy_beam or 1) > 1
        ):
            raise InputError(
                "with --search_budget, give --search_method in place of --samples or"
                " --policy_beam"
            )
        if self.is_baseline and self.effort == "thorough":
            raise InputError(
                f"--effort=thorough needs a policy, and {self.algorithm} has none"
            )
        if self.is_baseline:
            self._check_baseline()
        chosen = self.opinion_names
        if len(chosen) > 1 and ("none" in chosen or len(set(chosen)) < len(chosen)):
            raise InputError("--opinions must be none, or else different names")

    def idle(self) -> set[str]:
        """The names of the settings that the others leave with no effect."""
        baseline = self.is_baseline
        return names_where(
            {
                "shortlist folds dagger_rounds relaxed cost_loss"
                " ranker_learning_rate ranker_epochs samples": not self.searches,
                "opinions": not self.searches,
                "expert_method expert_budget": not self.iterates,
                "policy_algorithm": self.iterates or self.algorithm not in _SEARCHES,
                _RANKING: self.searches and not self.ranks,
                "roll_in roll_out mixing beta rounds roll_out_horizon time_steps"
                " actions action_choice": baseline
                or self.learns_by_beam
                or self.iterates,
                "rank_loss policy_beam top_k strategy steps": baseline,
                "rank_loss margin": self.algorithm in BEAM_LEARNERS,
                "beam_width": self.strategy == "greedy" or baseline,
                "strategy steps beam_width top_k width": self.listed,
                "temperature": self.samples == 1
                and not self.searches_prefixes
                and (not self.iterates or self.expert_method == "local"),
                "search_budget search_method": not self.searches,
                "steps": bool(self.search_budget),
                "prefix_heuristic": not self.searches_prefixes,
                "target_cost": not self.searches_prefixes and not self.iterates,
            }
        )

    def settled(self, **values: Any) -> Self:
        """With these values for those of the settings that are left open."""
        own = {name: v for name, v in values.items() if getattr(self, name) is None}
        return self.changed(**own)

    def changed(self, **given: Any) -> Self:
        """With other values for some, which must apply to the task."""
        if given.get("task", self.task) != self.task:
            raise InputError(f"this is for --task={self.task}, not {given['task']}")
        for name in sorted(given.keys() - names(self)):
            raise InputError(f"--{name} does not apply to --task={self.task}")
        return dataclasses.replace(self, **given)

    @property
    def searches(self) -> bool:
        """Whether the model has rankers, or is a policy alone."""
        return self.algorithm in _SEARCHES and self.effort != "quick"

    @property
    def has_heuristic(self) -> bool:
        """Whether H is a ranker apart from C."""
        return self.searches and self.algorithm != "c_search"

    @property
    def iterates(self) -> bool:
        """Whether the policy learns from its own search. The rest is HC-Search."""
        return self.algorithm == "expert_iteration"

    @property
    def is_baseline(self) -> bool:
        """Whether the model is a chain, with no policy."""
        return self.algorithm in BASELINES

    @property
    def opinion_names(self) -> list[str]:
        """What C weighs beside the policy's own opinion, or "none"."""
        text = "rankers" if self.opinions is None else self.opinions
        return [name.strip() for name in text.split(",")]

    @property
    def ranks(self) -> bool:
        """Whether H and C are learned from searches."""
        named = "rankers" in self.opinion_names or self.opinions == "none"
        return self.searches and (named or self.algorithm == "c_search")

    @property
    def tunes(self) -> bool:
        """Whether training starts by tuning a pretrained encoder."""
        return False

    @property
    def required_units(self) -> int:
        """Those of a layer that a module must have."""
        return self.hidden or self._UNITS

    @property
    def rank_loss_name(self) -> str:
        """What the policy and H minimise."""
        usual = "hinge" if self.optimizer == "passive_aggressive" else "softmax"
        return self.rank_loss or usual

    @property
    def learns_by_beam(self) -> bool:
        """Whether the policy is trained on the mistakes of a beam."""
        return self.policy_name in BEAM_LEARNERS

    @property
    def prefixes(self) -> int:
        """The width of the policy's beam."""
        usual = POLICY_BEAM if self.learns_by_beam else 1
        return 1 if self.is_baseline else self.policy_beam or usual

    @property
    def listed(self) -> bool:
        """Whether the answer is picked from a beam or from samples, with no search."""
        sampled = self.searches and self.samples > 1
        return self.prefixes > 1 or sampled or self.searches_prefixes

    @property
    def searches_prefixes(self) -> bool:
        """Whether a budget goes to a search of prefixes. Lazy search is the default."""
        return (
            self.searches and bool(self.search_budget) and self.search_method != "local"
        )

    @property
    def picks_method(self) -> bool:
        """Whether training leaves it to held-out data how the budget is spent."""
        return self.searches_prefixes and self.search_method is None

    @property
    def methods(self) -> tuple[str, ...]:
        """The ways in which a budget can be spent."""
        return METHODS

    @property
    def least_dev(self) -> int:
        """The fewest examples that are worth holding out."""
        return LEAST_DEV

    @property
    def needs_dev(self) -> bool:
        """Whether data must be held out. A tuned model has seen any later slice."""
        checked = self.searches and self.opinions != "none"
        return self.picks_method or (checked and self.tunes)

    @property
    def strategy_name(self) -> str:
        """How search goes."""
        return self.strategy or ("beam" if self.beam_width else "greedy")

    @property
    def policy_name(self) -> str:
        """What trains the policy. An expert is plainly imitated."""
        if self.algorithm not in _SEARCHES:
            return self.algorithm
        return "recurrent" if self.iterates else self.policy_algorithm or "recurrent"

    @property
    def sees_labels(self) -> bool:
        """Whether the policy sees its own earlier decisions."""
        return self.policy_name != "independent"

    def _check_baseline(self) -> None:
        raise InputError(
            f"--algorithm={self.algorithm} needs a chain of labels, and"
            f" --task={self.task} has none"
        )

    def _refusal(self, field: Field, wanted: str, value: Any) -> str:
        if not field.metadata["choices"] or field.name in names(Settings):
            return super()._refusal(field, wanted, value)
        return (
            f"--{field.name}={value} does not apply to --task={self.task}, where it"
            f" must be {wanted}"
        )


def names_where(rules: dict[str, bool]) -> set[str]:
    """The names, parted by spaces, of the rules that hold."""
    return {name for some, holds in rules.items() if holds for name in some.split()}


def warn_of_idle(settings: Settings, defaults: Settings) -> None:
    """Names the settings that were changed, and yet have no effect."""
    changed = {n for n in names(settings) if vars(settings)[n] != vars(defaults)[n]}
    if idle := sorted(changed & settings.idle()):
        text = f"with these settings, --{' or --'.join(idle)} has no effect"
        if settings.searches and not settings.ranks and {*idle} & {*_RANKING.split()}:
            text += "; for the rankers, add `rankers` to --opinions"
        logging.getLogger("hcjax").warning("%s", text)


def check_searches(settings: Settings, lacks: str) -> None:
    """Raises for a policy alone or a baseline, and says what that `lacks`."""
    if not settings.searches:
        kind = "quick" if settings.effort == "quick" else settings.algorithm
        raise InputError(f"this {kind} model has no {lacks}")
