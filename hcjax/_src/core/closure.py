"""Functions as pytrees, so that spaces and scorers can be arguments of `jax.jit`.

A Python closure would bake its parameters into the compiled code. These keep them
as leaves, and so all the folds of a run share one compilation.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import jax

_T = TypeVar("_T")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Closure:
    """A function with its first arguments, and some keyword arguments, filled in."""

    leaves: tuple[Any, ...]
    fn: Callable[..., Any] = dataclasses.field(metadata={"static": True})
    static: tuple[tuple[str, Any], ...] = dataclasses.field(metadata={"static": True})

    def __call__(self, *args: Any) -> Any:
        return self.fn(*self.leaves, *args, **dict(self.static))


def closure(fn: Callable[..., Any], *leaves: Any, **static: Any) -> Closure:
    """Like `functools.partial`: `leaves` are traced, and `static` must be hashable."""
    return Closure(leaves, fn, tuple(static.items()))


def as_closure(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Makes any function a pytree."""
    return fn if isinstance(fn, Closure | jax.tree_util.Partial) else closure(fn)


def bundle(cls: type[_T]) -> type[_T]:
    """Registers a dataclass of optional functions as a pytree."""

    def flatten(functions: _T) -> tuple[list[Any], None]:
        return [fn and as_closure(fn) for fn in vars(functions).values()], None

    jax.tree_util.register_pytree_node(cls, flatten, lambda _, fns: cls(*fns))
    return cls


def constant(value: _T) -> Closure:
    """A function that gives `value`, whatever it is asked."""
    return closure(_first, value)


def _first(value: _T, *_: object) -> _T:
    return value


def identity(x: _T) -> _T:
    """The encoder of something that has nothing to work out in advance."""
    return x
