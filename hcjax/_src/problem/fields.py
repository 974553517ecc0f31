"""Fields of dataclasses that know their help, their range and their tasks."""

import dataclasses
import math
import typing
from typing import Any

from hcjax._src.core.errors import InputError


def option(
    default: Any,
    text: str,
    *choices: str,
    least: float = 0,
    most: float = math.inf,
    only: str = "",
) -> Any:
    """A field, with its help, the values that it may take, and its tasks if not all."""
    rule = {"choices": choices, "least": least, "most": most, "only": only.split()}
    return dataclasses.field(default=default, metadata={"help": text, **rule})


def kind(field: dataclasses.Field[Any]) -> Any:
    """The type of an option's value, if that is not None."""
    return (typing.get_args(field.type) or [field.type])[0]


def applies(field: dataclasses.Field[Any], task: str) -> bool:
    """Whether an option means anything to a task."""
    return task in (field.metadata["only"] or [task])


def check_applies(options: Any, given: Any, task: str) -> None:
    """Refuses any of the `given` names of a dataclass's options that a task ignores."""
    for field in dataclasses.fields(options):
        if field.name in given and not applies(field, task):
            raise InputError(f"--{field.name} does not apply to --task={task}")


def check(options: Any) -> None:
    """Holds each field of a dataclass to what its `option` allows."""
    for field in dataclasses.fields(options):
        value, rule = getattr(options, field.name), field.metadata
        if not isinstance(value, field.type) and (  # type: ignore[arg-type]
            kind(field) is not float or type(value) is not int
        ):
            wanted = f"of type {kind(field).__name__}"
        elif value is not None and rule["choices"] and value not in rule["choices"]:
            wanted = "one of " + ", ".join(rule["choices"])
        elif type(value) in (int, float) and not (
            rule["least"] <= value <= rule["most"] and math.isfinite(value)
        ):
            bound = "or more" if rule["most"] == math.inf else f"to {rule['most']}"
            wanted = f"{rule['least']} {bound}"
        else:
            continue
        raise InputError(f"--{field.name} must be {wanted}, not {value}")
