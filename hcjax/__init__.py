"""Search-based structured prediction in JAX: HC-Search and learning to search.

Names load on first use, so importing the package imports no JAX and configures nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hcjax._api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name in ("models", "tasks"):
        return importlib.import_module(f"hcjax.{name}")
    if name == "__all__" or not name.startswith("_"):
        api = importlib.import_module("hcjax._api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'hcjax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
