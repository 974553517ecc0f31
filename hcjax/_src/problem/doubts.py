"""Signs that a file was read in another way than it was meant. Each gives a warning.

A `remedy` is a clause that names the flag which mends it. No warning holds a count, so
that the pieces of a stream give the same one, and it is shown once.
"""

import collections
import logging
import re
from collections.abc import Collection, Container, Iterable, Sequence

MOST = 0.8  # of the words of a file: no ordinary one has so many new ones

_FEW = 10  # fewer values than this show no pattern
_NEARLY_ALL = 0.9
MARK = re.compile(
    r"\?+|None|-100|-999+|\\N|(?i:[#<]?n/?a>?|nan|null|nil|missing|unlabell?ed"
    r"|todo|[<\[]?unk(nown)?[>\]]?|[<\[]pad[>\]])"
)
_ID = re.compile(r"[-+]?\d[\d.,:_-]*|[^\W\d]{1,12}[-_:#.]?\d[\d.:_-]*|[\da-f-]{16,}")


def warn(path: object, cause: str, remedy: str = "") -> None:
    """Says what is doubtful in a file, and what mends it."""
    message = "; ".join(filter(None, [cause, remedy]))
    logging.getLogger("hcjax").warning("%s: %s", path, message)


def of_labels(
    path: object,
    what: str,
    labels: Sequence[str],
    remedy: str,
    if_missing: str = "",
    marks: Container[str] = (),
) -> bool:
    """As `all_different`. If they are not, warns of `missing_marks` and of `twins`."""
    if not (doubtful := all_different(path, what, labels, remedy)):
        missing_marks(path, labels, marks, if_missing)
        twins(path, f"the {what}s", labels)
    return doubtful


def all_different(path: object, what: str, values: Sequence[str], remedy: str) -> bool:
    """Warns if nearly every value, each a `what` such as "label", occurs only once."""
    single = [value for value, n in collections.Counter(values).items() if n == 1]
    if doubtful := len(values) >= _FEW and len(single) >= _NEARLY_ALL * len(values):
        warn(path, f"nearly every {what} is different ({some(single)})", remedy)
    return doubtful


def missing_marks(
    path: object, labels: Iterable[str], also: Container[str] = (), remedy: str = ""
) -> None:
    """Warns of each label that looks like a mark for "missing", or is among `also`."""
    for label in sorted(set(labels)):
        if label in also or MARK.fullmatch(label):
            cause = f"{label!r} is learned as a label, but looks like a mark for none"
            mend = remedy or f"pass --unlabelled={label!r}"
            warn(path, cause, f"if it is one, {mend}")


def twins(path: object, what: str, values: Iterable[str]) -> None:
    """Warns if two of `what`, such as "the labels", look like one in two spellings."""
    spellings = collections.defaultdict(list)
    for value in sorted(set(values)):
        spellings[plain(value)].append(value)
    for same in [same for same in spellings.values() if len(same) > 1][:1]:
        cause = f"{some(same)} are told apart among {what}"
        warn(path, cause, "if they are one, spell them alike")


def quoted(path: object, what: str, cells: Sequence[str]) -> bool:
    """Warns if nearly all of `what` are in quotes, or one has its quotes doubled."""
    marks = [c[0] for c in cells if len(c) > 1 and c[0] == c[-1] and c[0] in "\"'"]
    doubled = any(c[:1] + c[-1:] == '""' and '""' in c[1:-1] for c in cells)
    if doubtful := doubled or len(marks) > _NEARLY_ALL * len(cells):
        mark = '"' if doubled else marks[0]
        cause = f"{what} are in quotes, and the symbol {mark} is read as a part of them"
        warn(path, cause, "save the file without quotes")
    return doubtful


def numbers_or_ids(path: object, what: str, tokens: Sequence[str], remedy: str) -> bool:
    """Warns if nearly all of `what`, such as "the tokens", are like 17 or `s3-12`."""
    ids = [token for token in tokens[:10_000] if _ID.fullmatch(token)]
    if doubtful := len(ids) >= max(_FEW, _NEARLY_ALL * len(tokens[:10_000])):
        warn(path, f"{what} are numbers or ids ({some(ids)})", remedy)
    return doubtful


def unseen(
    path: object,
    what: str,
    values: Collection[str],
    known: Container[str],
    remedy: str = "",
    share: float = 0,
) -> bool:
    """Warns if training never saw more than a `share` of `what`, such as "the tokens".

    With a `share`, some new values are ordinary, and so too few values are not judged.
    """
    new = [value for value in values if value not in known]
    enough = not share or len(values) >= _FEW
    if doubtful := enough and len(new) > share * len(values):
        cause = f"most of {what}" if share else f"some of {what} ({some(sorted(new))})"
        warn(path, f"training never saw {cause}", remedy)
    return doubtful


def some(values: Iterable[str], most: int = 3) -> str:
    """The first few different values, quoted and cut short, for a message."""
    names = list(dict.fromkeys(values))
    shown = [
        repr(name if len(name) <= 40 else f"{name[:37]}...") for name in names[:most]
    ]
    return ", ".join(shown + ["..."] * (len(names) > most))


def plain(value: str) -> str:
    """One spelling for values that differ in case, in spacing, or as 1 and 1.0 do."""
    return re.sub(r"(?<=\d)\.0+$", "", " ".join(value.casefold().split()))


def tally(labels: Iterable[str], most: int = 8) -> str:
    """The commonest labels with their counts, for `Problem.describe`."""
    counts = collections.Counter(labels)
    shown = [f"{label[:40]} ({n:,})" for label, n in counts.most_common(most)]
    more = [f"and {len(counts) - most:,} more"] * (len(counts) > most)
    return ", ".join(shown + more) or "none"


def summary(data: object, **parts: str) -> str:
    """The lines of `Problem.describe`. The `first` example is cut to fit in one."""
    parts["first"] = parts["first"][:200] + "..." * (len(parts["first"]) > 200)
    return f"training on {data}" + "".join(f"\n  {n}: {t}" for n, t in parts.items())
