"""The public names, signatures and flags. What `surface.txt` holds must keep working.

A line is one fact, so that a new name or a new last argument only adds lines.
`python -m tests.test_surface` adds them, and rewrites the manual's table of flags.
"""

import dataclasses
import inspect
import pathlib

import flax.linen as nn

import hcjax
from hcjax._src.analysis import labels as analysis
from hcjax._src.cli import options, usage
from hcjax._src.learning import recipe
from hcjax._src.learning.algorithms import Algorithm
from hcjax._src.learning.diagnosis import Diagnosis
from hcjax._src.problem.options import kind
from hcjax._src.run import answers, estimator, explanation
from hcjax._src.search import n_best, search
from hcjax._src.spaces import prefixes

PINNED = pathlib.Path(__file__).with_name("surface.txt")
FLAGS = pathlib.Path(__file__).parents[1] / "docs" / "flags.md"
INTRODUCTION = """# Flags

`hcjax COMMAND --helpfull` prints the same. Write a flag as `--name=value`, or in a
`--flagfile`. Those that `demo` takes set the model. They, and those that say how
files are read, are also the arguments of `Estimator`, but for `split`, `roles` and
`json`.

"""
RETURNED = [
    *(Algorithm, Diagnosis, recipe.Anytime, search.Result, search.Step, n_best.Ranking),
    *(analysis.Analysis, analysis.Score, answers.Listed, estimator.Confidence),
    *(prefixes.Decoded, explanation.Explanation),
]


def arguments(name, function):
    yield name
    flax = inspect.isclass(function) and issubclass(function, nn.Module)
    skipped = ("parent", "name") if flax else ("self",)
    for i, p in enumerate(inspect.signature(function).parameters.values()):
        place = f"at {i}" if p.kind is p.POSITIONAL_OR_KEYWORD else p.kind.description
        plain = isinstance(p.default, int | float | str | None)
        default = (
            "is needed" if p.default is p.empty else repr(p.default) if plain else "..."
        )
        if p.name not in skipped:
            yield f"{name}({p.name}) {place}, {default}"


def own_names(cls):
    """Also those that it has from a class of ours."""
    ours = (base for base in cls.__mro__ if base.__module__.startswith("hcjax"))
    return {name for base in ours for name in vars(base) if not name.startswith("_")}


def facts():
    public = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (hcjax, hcjax.tasks, hcjax.models)
        for name in module.__all__
    } | {f"returned {cls.__name__}": cls for cls in RETURNED}
    for name, value in public.items():
        if (
            not inspect.isfunction(value) and not inspect.isclass(value)
        ) or value is hcjax.Settings:
            yield name
        elif value is hcjax.InputError:
            yield f"{name} is a {value.__base__.__name__}"
        else:
            yield from arguments(name, value)
        if inspect.isclass(value) and not issubclass(value, nn.Module):
            for method in own_names(value):
                own = getattr(value, method)
                fields = (
                    dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
                )
                if inspect.isroutine(own) and method not in [f.name for f in fields]:
                    yield from arguments(f"{name}.{method}", own)
                elif isinstance(own, property):
                    yield f"{name}.{method}"
    yield from (f"hcjax.Tagger({name}=)" for name in hcjax.Tagger().get_params())
    for flag in usage.flags():
        field = flag.field
        users = [name for name, c in options.COMMANDS.items() if c.takes(field)]
        yield f"--{field.name}: {kind(field).__name__}, {field.default!r}"
        yield from (f"--{field.name} in {command}" for command in users)
        yield from (f"--{field.name}={value}" for value in flag.choices)


def test_nothing_that_was_offered_is_gone_and_nothing_is_offered_by_accident():
    pinned, offered = set(PINNED.read_text("utf-8").splitlines()), set(facts())
    assert not pinned - offered, "this would break users' programs"
    assert not offered - pinned, "if this is meant for good, pin it"


def test_the_manual_lists_the_flags():
    assert FLAGS.read_text("utf-8") == INTRODUCTION + usage.table()


if __name__ == "__main__":
    old = PINNED.read_text("utf-8").splitlines() if PINNED.exists() else []
    PINNED.write_text(
        "".join(f"{fact}\n" for fact in sorted({*old, *facts()})), "utf-8"
    )
    FLAGS.write_text(INTRODUCTION + usage.table(), "utf-8")
