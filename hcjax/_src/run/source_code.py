"""A digest of a user's task, by which a run notices that the code has changed."""

import ast
import importlib.util
import inspect
import pathlib
import sys
from collections.abc import Iterator
from types import ModuleType

import xxhash

from hcjax._src.run import problems


def digest(task: str) -> str:
    """Of its file, and of the neighbours that it imports. A built-in one has none.

    Comments and layout don't count.
    """
    if task in problems.BUILT_IN:
        return ""
    module = sys.modules[problems.find(task).__module__]
    top = sys.modules[module.__name__.partition(".")[0]]
    home = pathlib.Path(top.__file__ or inspect.getfile(module)).parent
    trees: dict[str, str] = {}
    waiting = [module]
    while waiting:
        module = waiting.pop()
        file = vars(module).get("__file__") or ""
        if file not in trees and file.endswith(".py") and _is_near(module, home):
            tree = ast.parse(pathlib.Path(file).read_bytes())
            trees[file] = ast.unparse(tree)
            names = _imports(tree, module.__package__)
            waiting += [sys.modules[name] for name in names if name in sys.modules]
    return xxhash.xxh3_64_hexdigest("".join(sorted(trees.values())).encode())


def _is_near(module: ModuleType, home: pathlib.Path) -> bool:
    """Whether its package lies in the folder, or is it. A `.venv` lies deeper."""
    depth = module.__name__.count(".") + ("__path__" in vars(module))
    top = pathlib.Path(inspect.getfile(module)).parents[: depth + 1]
    return home in top and module.__name__.partition(".")[0] != "hcjax"


def _imports(tree: ast.Module, package: str | None) -> Iterator[str]:
    """The names of all that it may import."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            relative = "." * node.level + (node.module or "")
            source = importlib.util.resolve_name(relative, package)
            yield source
            yield from (f"{source}.{alias.name}" for alias in node.names)
