"""A digest of a user's task, by which a run notices that the code has changed."""

import ast
import pathlib
from collections.abc import Iterator

import xxhash

from hcjax._src.run import problems


def digest(task: str) -> str:
    """Of its file, and of the neighbours that it imports. A built-in one has none.

    Comments and layout don't count.
    """
    if task in problems.BUILT_IN:
        return ""
    source = task.rpartition(":")[0]
    file = pathlib.Path(problems.imported(source).__file__ or "")
    depth = (
        0 if source.endswith(".py") else source.count(".") + (file.stem == "__init__")
    )
    root = file.parents[depth]
    # Within a package only its own modules count, since libraries may lie beside it.
    home = file.parents[max(depth - 1, 0)]
    sources: dict[pathlib.Path, str] = {}
    waiting = [file]
    while waiting:
        file = waiting.pop()
        if file not in sources and file.is_relative_to(home) and file.is_file():
            tree = ast.parse(file.read_bytes())
            sources[file] = ast.unparse(tree)
            for module in _imports(tree, file, root):
                waiting += [
                    module.with_name(f"{module.name}.py"),
                    module / "__init__.py",
                ]
    return xxhash.xxh3_64_hexdigest("".join(sorted(sources.values())).encode())


def _imports(
    tree: ast.Module, file: pathlib.Path, root: pathlib.Path
) -> Iterator[pathlib.Path]:
    """Where all that a file may import would be, if it were under `root`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (root.joinpath(*alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[node.level - 1] if node.level else root
            module = start.joinpath(*(node.module or "").split("."))
            yield from (module, *(module / alias.name for alias in node.names))
