"""The help of the commands and their flags. No JAX is imported."""

import dataclasses
import textwrap
from typing import Any

from hcjax._src.cli.options import COMMANDS, FIELDS
from hcjax._src.problem.defaults import DEFAULTS
from hcjax._src.problem.fields import kind

_TITLE = "Search-based structured prediction. With no command, a demonstration runs."


def usage(command: str | None) -> str:
    """The help of one command, or of all."""
    chosen = [COMMANDS[command]] if command else list(COMMANDS.values())
    lines = [_TITLE, "", *(f"  hcjax {line}" for each in chosen for line in each.usage)]
    lines += ["", "--flagfile=FILE reads flags from a file, and later flags win.", ""]
    for field in FIELDS:
        if any(field.name in each.flags for each in chosen):
            text = textwrap.fill(_meaning(field), 74)
            lines += [f"  {_spelling(field)}", textwrap.indent(text, " " * 6)]
    return "\n".join(lines)


def table() -> str:
    """Every flag in Markdown, as the manual has it."""
    lines = ["| Flag | Commands | Meaning |", "|---|---|---|"]
    for field in FIELDS:
        users = [name for name, c in COMMANDS.items() if field.name in c.flags]
        name, _, choices = _spelling(field).partition("=")
        values = ", ".join(f"`{choice}`" for choice in choices.split("|") if choice)
        text = _meaning(field).replace("|", "\\|") + f" One of {values}." * bool(values)
        lines.append(f"| `{name}` | {', '.join(users)} | {text} |")
    return "\n".join(lines) + "\n"


def _spelling(field: dataclasses.Field[Any]) -> str:
    name = f"--[no]{field.name}" if kind(field) is bool else f"--{field.name}"
    return "=".join(filter(None, [name, "|".join(field.metadata["choices"])]))


def _meaning(field: dataclasses.Field[Any]) -> str:
    """A flag's help, with the tasks that it is for and its defaults."""
    name, tasks = field.name, field.metadata["only"]
    defaults = [] if field.default is None else [str(field.default)]
    defaults += [f"{own[name]} for {t}" for t, own in DEFAULTS.items() if name in own]
    lists = {"for ": tasks, "default: ": defaults}
    remarks = "; ".join(key + ", ".join(each) for key, each in lists.items() if each)
    return field.metadata["help"] + f" ({remarks})" * bool(remarks)
