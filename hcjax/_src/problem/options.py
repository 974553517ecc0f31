"""Frozen dataclasses whose fields know their help and their range."""

import dataclasses
import functools
import inspect
import math
import typing
from typing import Any, ClassVar, Literal

from hcjax._src.core.errors import InputError

When = Literal["train", "model", "any", "read"]
Field = dataclasses.Field[Any]

_KINDS = (bool, int, float, str)


def option(
    default: Any,
    help: str,
    *choices: str,
    least: float = -math.inf,
    most: float = math.inf,
    when: When = "train",
) -> Any:
    """A field of `Settings`, and so a flag.

    Args:
        default: a boolean, a number, a string or None.
        help: what it means.
        *choices: the values that a string may take, if not any.
        least: the bounds of a number.
        most: likewise.
        when: who may set it. "train" is for training. So is "model", which gives the
            parameters their meaning, so that a warm start keeps it. "any" may also be
            changed on a trained model. "read" is for one command's files, and is not
            saved.
    """
    rule = {"choices": choices, "least": least, "most": most, "when": when}
    return dataclasses.field(default=default, metadata={"help": help, **rule})


@typing.dataclass_transform(kw_only_default=True)
class Options:
    """A subclass is a frozen dataclass. `name = value` gives a field a new default."""

    __dataclass_fields__: ClassVar[dict[str, Field]]
    _declared: ClassVar[dict[str, Field]]  # by this very class

    def __init_subclass__(cls) -> None:
        inherited: dict[str, Field] = {}
        for base in reversed(cls.__mro__):
            inherited |= vars(base).get("_declared", {})
        types = inspect.get_annotations(cls, eval_str=True)
        for name, value in list(vars(cls).items()):
            plain = value is None or isinstance(value, _KINDS)
            if name[0] == "_" or not (plain or isinstance(value, dataclasses.Field)):
                continue
            field = option(value, "") if plain else value
            if name in inherited:
                types[name] = inherited[name].type
                if plain:
                    field.metadata = inherited[name].metadata
            elif plain and name not in types:
                raise InputError(
                    f"there is no flag --{name} to give a new default; declare one of"
                    " your own with hcjax.option"
                )
            field.type = types.setdefault(name, type(field.default))
            setattr(cls, name, field)
        for name in types:
            _check_declared(name, vars(cls).get(name))
        cls._declared = {name: vars(cls)[name] for name in types}
        # A dataclass would let an earlier base undo the new default of a later one.
        for name, field in (fields := inherited | cls._declared).items():
            setattr(cls, name, field)
        cls.__annotations__ = {name: field.type for name, field in fields.items()}
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if wanted := _wanted(field, value := getattr(self, field.name)):
                raise InputError(self._refusal(field, wanted, value))

    def _refusal(self, field: Field, wanted: str, value: Any) -> str:
        return f"--{field.name} must be {wanted}, not {value}"


def kind(field: Field) -> Any:
    """The type of an option's value, if that is not None."""
    return (typing.get_args(field.type) or [field.type])[0]


def names(options: Options | type[Options], *whens: When) -> list[str]:
    """Of the options that may be set at these times, or of all."""
    own: Any = options if isinstance(options, type) else type(options)
    return [*_names(own, whens)]


@functools.cache  # a served model asks at each call
def _names(options: Any, whens: tuple[When, ...]) -> list[str]:
    fields = dataclasses.fields(options)
    return [f.name for f in fields if not whens or f.metadata["when"] in whens]


def given(options: Options) -> list[str]:
    """The names of those that are not at their defaults."""
    fields = dataclasses.fields(options)
    return [f.name for f in fields if getattr(options, f.name) != f.default]


def _check_declared(name: str, field: Any) -> None:
    if not getattr(field, "metadata", None) or kind(field) not in _KINDS:
        raise InputError(
            f"the setting {name} needs a default, and the type bool, int, float or str"
        )
    if wanted := _wanted(field, field.default):
        raise InputError(f"--{name} must be {wanted}, not by default {field.default!r}")


def _wanted(field: Field, value: Any) -> str | None:
    """What a value should have been, if it is not allowed."""
    rule, types = field.metadata, typing.get_args(field.type) or (field.type,)
    if not isinstance(value, types) and not (float in types and type(value) is int):
        return f"of type {kind(field).__name__}"
    if value is not None and rule["choices"] and value not in rule["choices"]:
        return "one of " + ", ".join(rule["choices"])
    least, most = rule["least"], rule["most"]
    if type(value) not in (int, float) or (
        least <= value <= most and math.isfinite(value)
    ):
        return None
    if least == -math.inf:
        return "finite" if most == math.inf else f"{most} or less"
    return f"{least} or more" if most == math.inf else f"{least} to {most}"
