"""The options of XLA that cut its compile times on a CPU. No JAX is imported."""

import importlib.metadata
import os
from typing import Any


def options() -> dict[str, Any]:
    """For one compilation. It can't forbid unrolling, but a lower level does less."""
    return _with_ours(xla_backend_optimization_level=2)


def flags() -> str:
    """For a whole process: the user's `XLA_FLAGS`, after ours."""
    ours = _with_ours(xla_backend_extra_options="xla_cpu_disable_loop_unrolling")
    added = [f"--{name}={str(value).lower()}" for name, value in ours.items()]
    return " ".join([*added, os.environ.get("XLA_FLAGS", "")]).strip()


def _with_ours(**options: Any) -> dict[str, Any]:
    """With the one that both take, and less any that the user sets."""
    if importlib.metadata.version("jaxlib").startswith("0.10."):  # or it is fatal
        options["xla_cpu_use_fusion_emitters"] = False
    given = os.environ.get("XLA_FLAGS", "")
    return {name: value for name, value in options.items() if name not in given}
