"""The contract that a `Recipe` and the chain baselines both meet."""

from typing import Protocol

from hcjax._src.core.task import Task
from hcjax._src.core.types import Array, Example, Input, Output, Params
from hcjax._src.learning.chances import Chances
from hcjax._src.learning.diagnosis import Diagnosis
from hcjax._src.training.batches import Data


class Model(Protocol):
    """A predictor without its parameters. It is a static pytree."""

    @property
    def task(self) -> Task:
        """The decoder and its loss."""

    def init(self, key: Array, x: Input) -> Params:
        """Untrained parameters, shaped as `train` returns them."""

    def train(self, key: Array, data: Data, dev: Data = None) -> Params:
        """The parameters of each module, by name. `dev` serves to stop early."""

    def predict(self, params: Params, x: Input, allowed: Array | None = None) -> Output:
        """The output for one input, of the `[T, A]` actions that are allowed."""

    def chances(
        self, params: Params, x: Input, allowed: Array | None = None
    ) -> Chances:
        """The output with no search, and how likely the model finds it."""

    def diagnose(
        self, params: Params, example: Example, roles: str = "HC"
    ) -> Diagnosis:
        """Predicts one example, and takes its loss apart."""
