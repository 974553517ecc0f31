"""The help of the commands and their flags. No built-in task imports JAX for it."""

import collections
import dataclasses
import textwrap

from hcjax._src.cli import options
from hcjax._src.cli.options import COMMANDS, Files
from hcjax._src.problem.options import Field, kind, names
from hcjax._src.problem.settings import Settings
from hcjax._src.run import problems

_TITLE = "Search-based structured prediction. With no command, a demonstration runs."
_COMMON = (
    *("task", "train", "dev", "test", "workdir", "algorithm", "pretrained"),
    *("model", "input", "output", "n_best", "confidence", "json"),
)
_NEEDED = {"translate": ("prompt", "glossary"), "multilabel": ("labels",)}


def usage(command: str | None, task: str | None = None, full: bool = True) -> str:
    """The help of one command or of all, for one task or for the built-in ones.

    Unless it is `full`, it has only the flags that most people need, and a user's own.
    """
    chosen = [COMMANDS[command]] if command else list(COMMANDS.values())
    lines = [_TITLE, "", *(f"  hcjax {line}" for each in chosen for line in each.usage)]
    lines.append("")
    taken = [f for f in flags(task) if any(each.takes(f.field) for each in chosen)]
    shown = [flag for flag in taken if full or _is_common(flag.field.name, task)]
    for flag in shown:
        text = textwrap.fill(flag.meaning, 74)
        spelling = "=".join(filter(None, [flag.spelling, "|".join(flag.choices)]))
        lines += [f"  {spelling}", textwrap.indent(text, " " * 6)]
    lines += ["", "--flagfile=FILE reads flags from a file, and later flags win."]
    if len(shown) < len(taken):
        lines.append(f"--helpfull lists {len(taken) - len(shown)} more flags.")
    lines.append("With --task, help lists only the flags of that task.")
    return "\n".join(lines)


def _is_common(name: str, task: str | None) -> bool:
    if task is None:
        return name in _COMMON
    if task in problems.BUILT_IN:
        return name in _COMMON or name in _NEEDED.get(task, ())
    return name in _COMMON or name not in (*names(Files), *names(Settings))


def table() -> str:
    """Every flag in Markdown, as the manual has it."""
    lines = ["| Flag | Commands | Meaning |", "|---|---|---|"]
    for flag in flags():
        users = [name for name, each in COMMANDS.items() if each.takes(flag.field)]
        values = ", ".join(f"`{choice}`" for choice in flag.choices)
        text = flag.meaning.replace("|", "\\|") + f" One of {values}." * bool(values)
        lines.append(f"| `{flag.spelling}` | {', '.join(users)} | {text} |")
    return "\n".join(lines) + "\n"


@dataclasses.dataclass(frozen=True)
class Flag:
    """Attributes:
    field: as it is first declared.
    own: as each task that has it declares it.
    tasks: all those that are described.
    """

    field: Field
    own: dict[str, Field]
    tasks: tuple[str, ...]

    @property
    def spelling(self) -> str:
        return f"--{'[no]' * (kind(self.field) is bool)}{self.field.name}"

    @property
    def choices(self) -> list[str]:
        if self.field.name == "dataset":
            return [name for task in self.tasks for name in problems.data_sets(task)]
        if self.field.name == "task":
            return [*problems.BUILT_IN, "FILE.py:Name", "module:Name"]
        every = (c for field in self.own.values() for c in field.metadata["choices"])
        return list(dict.fromkeys(every))

    @property
    def meaning(self) -> str:
        """Its help, with the tasks that it is for and its defaults."""
        helps = collections.defaultdict(list)
        for task, field in self.own.items():
            helps[field.metadata["help"]].append(task)
        texts = [
            text if len(tasks) == len(self.tasks) else f"For {', '.join(tasks)}: {text}"
            for text, tasks in helps.items()
        ]
        first = next(iter(self.own.values())).default
        defaults = [] if first is None else [str(first)]
        defaults += [
            f"{f.default} for {t}" for t, f in self.own.items() if f.default != first
        ]
        defaults = defaults[:1] if self.field.name == "task" else defaults
        return " ".join(texts) + f" (default: {', '.join(defaults)})" * bool(defaults)


def flags(task: str | None = None) -> list[Flag]:
    """Those of one task, or of all the built-in ones."""
    tasks = (task,) if task else problems.BUILT_IN
    declared = {t: problems.settings_class(t).__dataclass_fields__ for t in tasks}
    found = []
    for name, field in options.fields(task).items():
        own = {
            t: field if name in names(Files) else declared[t].get(name) for t in tasks
        }
        if known := {t: each for t, each in own.items() if each is not None}:
            found.append(Flag(field, known, tasks))
    return found
