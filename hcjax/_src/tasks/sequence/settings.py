"""The settings of `--task=sequence`."""

import re

from hcjax._src.core.errors import InputError
from hcjax._src.problem.families import (
    EncodedRankers,
    Joined,
    Labelling,
    Lexical,
    Spelled,
    Worded,
    encoder_option,
)
from hcjax._src.problem.options import option
from hcjax._src.problem.settings import names_where

_FORMATS = (
    *("columns", "sheet", "records", "offsets", "conllu", "vw", "crfsuite"),
    *("words", "lines", "ocr", "nettalk", "protein"),
)
_ENCODERS = ("mlp", "conv", "bilstm")


class SequenceSettings(Lexical, Spelled, Labelling, Joined, EncodedRankers, Worded):
    task = "sequence"
    policy_algorithm = None
    holdout = None

    # Files.
    format: str | None = option(
        None, "The files' format. By default it is detected.", *_FORMATS, when="read"
    )
    token_column: str | None = option(
        None,
        "A number from 1, or a name in a header or a record, as for the other columns."
        " By default the first, or the second if the first counts the tokens.",
        when="read",
    )
    label_column: str | None = option(
        None,
        "By default the last, or UPOS in CoNLL-U, where it may also be a key of MISC."
        " Columns between the token and the label are features.",
        when="read",
    )
    dense_columns: str | None = option(
        None, "Columns of real numbers, such as 2-51 or 2,3.", when="read"
    )
    sentence_column: str | None = option(
        None,
        "Of a sheet, if its name doesn't say that it holds sentence ids.",
        when="read",
    )
    weight_column: str | None = option(
        None,
        "The column that says how much each token's label counts in training.",
        when="read",
    )
    unlabelled: str | None = option(
        None, "A label that marks a token as having none, such as ?.", when="read"
    )

    # Features.
    window: int | None = option(
        None,
        "Tokens on each side that give features. By default 2 for words, 0 for bags of"
        " features.",
        least=0,
        most=50,
        when="model",
    )
    dense_window: int | None = option(
        None,
        "The same for features that are numbers. By default 2 where a token has up to"
        " 100 of them, no other features and no neural encoder, and else 0.",
        least=0,
        most=50,
        when="model",
    )
    affixes: int | None = option(
        None,
        "The longest prefix and suffix. By default 4 for the word, else 0.",
        least=0,
        most=20,
        when="model",
    )
    shape: bool | None = option(
        None,
        "Word shape, and a lower-cased window. By default for the word only.",
        when="model",
    )
    hash_bits: int = option(
        24, "The size of a feature's hash.", least=1, most=30, when="model"
    )

    # The model.
    loss: str | None = option(
        None,
        "What training minimises. By default span_errors for span labels, else"
        " hamming.",
        *("hamming", "vowel_consonant", "span_errors", "span_f1"),
    )
    miss_cost: float | None = option(
        None,
        "What a missed span costs under span_errors, when a wrong one costs 1. By"
        " default 8 where aggrevate is the default, and else 4.",
        least=0.01,
    )
    head: bool | None = option(
        None,
        "Whether the policy is the --pretrained model's own tagger, frozen. By default,"
        " if it has one that knows all the labels, and no flag asks for another.",
        when="model",
    )
    encoder: str = encoder_option("policy", *_ENCODERS)
    heuristic_encoder: str = encoder_option("heuristic", *_ENCODERS)
    cost_encoder: str = encoder_option("cost", *_ENCODERS)
    history: int = option(
        1, "Earlier labels that the policy sees.", least=0, most=20, when="model"
    )
    easy_first: bool = option(
        False,
        "The policy picks the token to label next, and sees both its sides.",
        when="model",
    )
    whole: bool = option(
        False, "C also has a BiLSTM that reads all the labels.", when="model"
    )
    alpha: float = option(
        0.0,
        "Cascades prune between the mean max-marginal, at 0, and the best score, at 1.",
        least=0,
        most=1,
    )

    @property
    def dense(self) -> tuple[int, ...]:
        """Reads `2-4,7` as the indices 1, 2, 3 and 6."""
        text = self.dense_columns
        parts = text.split(",") if text else []
        ranges = [re.fullmatch(r"([1-9]\d{0,5})(?:-([1-9]\d{0,5}))?", p) for p in parts]
        bounds = [(int(m[1]), int(m[2] or m[1])) for m in ranges if m]
        if len(bounds) < len(ranges) or any(first > last for first, last in bounds):
            raise InputError(f"--dense_columns must be like 2-51 or 2,3, not {text}")
        return tuple(i - 1 for first, last in bounds for i in range(first, last + 1))

    def check(self) -> None:
        super().check()
        if self.easy_first and self.top_k and self.space == "flipbit":
            raise InputError("--top_k with --space=flipbit cannot go with --easy_first")
        if self.easy_first and self.stack != "off":
            raise InputError("--stack cannot go with --easy_first")
        if self.algorithm == "c_search" and self.whole:
            raise InputError("the rankers of --whole need H to pick a shortlist")
        if self.head and not (self.pretrained and self.may_take_head):
            raise InputError(
                "--head needs --pretrained, and goes with no baseline, --finetune,"
                " --pretrained_layers, --encoder, --hidden or --easy_first"
            )

    @property
    def least_dev(self) -> int:
        """A linear tagger gains little by stopping, and is cheap to check in folds."""
        linear = not (self.encoders or self.hidden or self.pretrained)
        return super().least_dev * (2 if linear and self.holdout is None else 1)

    @property
    def may_take_head(self) -> bool:
        """Whether nothing asks for a policy of our own."""
        own = self.finetune or self.pretrained_layers or self.encoder != "linear"
        blind = not (self.history and self.sees_labels)
        return not (own or blind or self.hidden or self.easy_first or self.is_baseline)

    def idle(self) -> set[str]:
        rules = {"whole": not self.searches, "alpha": self.algorithm != "cascades"}
        return super().idle() - names_where({"neural_l2": self.whole}) | names_where(
            rules
        )

    def _check_baseline(self) -> None:
        name, cascades = f"--algorithm={self.algorithm}", self.algorithm == "cascades"
        if (
            self.easy_first
            or self.history > 1
            or self.roles != "HC"
            or self.stack != "off"
        ):
            raise InputError(
                f"{name} has no policy for --easy_first, --history, --roles or --stack"
            )
        if cascades and not self.order:
            raise InputError(f"{name} needs an --order of 1 or more")
        if self.input_order > (order := self.order if cascades else 1):
            raise InputError(f"--input_order must be {order} at most for {name}")


SETTINGS = SequenceSettings
