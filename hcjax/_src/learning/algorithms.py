"""The settings of learning to search, and the algorithms that they give."""

import dataclasses

import jax

from hcjax._src.core.scorer import Scorer
from hcjax._src.core.space import Space
from hcjax._src.core.task import Task, decode
from hcjax._src.core.types import Input, Output
from hcjax._src.spaces.lists import beam_space

BEAM_UPDATES = ("early_update", "laso", "max_violation")
_CHOICES = {
    "roll_in": ("reference", "learned", "mixed"),
    "roll_out": ("none", "reference", "learned", "mixed"),
    "mixing": ("state", "roll_out"),
    "update": ("online", "aggregate", "mixture", *BEAM_UPDATES),
    "action_choice": ("top_k", "sampled"),
}
_LEAST = {"rounds": 1, "horizon": 0, "time_steps": 1, "actions": 2, "beam_width": 1}


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, kw_only=True)
class Algorithm:
    """How a policy is learned.

    Attributes:
        roll_in: who reaches the states to learn at: "reference", "learned" or "mixed".
        roll_out: who finishes after each deviation: the same three, or "none" to take
            the reference's advice as the costs.
        mixing: whether "mixed" tosses its coin at each "state" or for each "roll_out".
        beta: the chance that "mixed" follows the reference. Under "mixture" it is the
            weight of each new policy.
        update: "online" rolls in afresh for each batch. "aggregate" rolls in once an
            epoch, first with the reference, and trains on all the epochs' decisions.
            "mixture" trains a new policy in each round and mixes it in.
            "early_update", "laso" and "max_violation" learn from the mistakes of a
            beam, and read no other setting but its width; see `beam_loss`.
        rounds: of "mixture".
        horizon: the steps of a roll-out, after which the reference finishes it.
        time_steps: deviates at only so many steps of each example, chosen at random,
            and first among those where the reference is not indifferent.
        actions: tries only so many actions at each step, the reference's among them.
        action_choice: whether those are the policy's "top_k", or "sampled".
        beam_width: the policy decodes with a beam of so many prefixes; 1 is greedy.
    """

    roll_in: str = "reference"
    roll_out: str = "none"
    mixing: str = "roll_out"
    beta: float = 0.5
    update: str = "online"
    rounds: int = 4
    horizon: int | None = None
    time_steps: int | None = None
    actions: int | None = None
    action_choice: str = "top_k"
    beam_width: int = 1

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {value!r}")
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise ValueError(f"{name} must be {least} or more, not {value}")
        if not 0 <= self.beta <= 1 or (self.update == "mixture" and not self.beta):
            raise ValueError("beta must be from 0 to 1, and above 0 for a mixture")

    @property
    def normalize(self) -> bool:
        """Whether the policy learns one decision at a time; see `beam_decode`."""
        return self.update not in BEAM_UPDATES

    def decode(self, task: Task, policy: Scorer, x: Input) -> Output:
        """The output of a policy that was learned in this way."""
        if self.beam_width == 1:
            return decode(task, policy, x)
        space = self.beam_space(task, policy)
        return space.init(space.encode(x)).output

    def beam_space(self, task: Task, policy: Scorer) -> Space:
        """The outputs of its beam, for `Recipe(space=)`."""
        return beam_space(task, policy, width=self.beam_width, normalize=self.normalize)


_PRESETS = {
    "recurrent": Algorithm(),
    "dagger": Algorithm(roll_in="learned", update="aggregate"),
    "searn": Algorithm(
        roll_in="mixed", roll_out="mixed", mixing="state", update="mixture"
    ),
    "aggrevate": Algorithm(roll_in="learned", roll_out="reference"),
    "lols": Algorithm(roll_in="learned", roll_out="mixed"),
    **{name: Algorithm(update=name, beam_width=8) for name in BEAM_UPDATES},
}


def algorithm(name: str, **changes: str | float | None) -> Algorithm:
    """A published algorithm, with any of its settings changed.

    Args:
        name: "recurrent" (plain imitation), "dagger" (Ross et al. 2011), "searn"
            (Daumé et al. 2009), "aggrevate" (Ross and Bagnell 2014) or "lols" (Chang
            et al. 2015). Or a perceptron with a beam: "early_update" (Collins and Roark
            2004), "laso" (Daumé and Marcu 2005) or "max_violation" (Huang et al. 2012).
        **changes: fields of `Algorithm`.
    """
    if name not in _PRESETS:
        raise ValueError(f"{name!r} is not one of {tuple(_PRESETS)}")
    return dataclasses.replace(_PRESETS[name], **changes)  # type: ignore[arg-type]
