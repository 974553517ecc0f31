"""Files of JSON records: one on each line, spread over lines, or all in one array."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from hcjax._src.core.errors import LineError

_T = TypeVar("_T")


def read(lines: list[str]) -> Iterator[tuple[int, Any]]:
    """The first line and the value of each record."""
    return ((line, value) for line, _, value in _records("\n".join(lines)))


def rewritten(
    lines: list[str], change: Callable[[Any, _T], None], values: Iterable[_T]
) -> str:
    """The text, once `change` has put a value into each record."""
    text, pieces, done = "\n".join(lines), [], 0
    for (_, place, record), value in zip(_records(text), values, strict=True):
        change(record, value)
        pieces += [text[done : place.start], _spelled(record, text[place])]
        done = place.stop
    return "".join(pieces) + text[done:]


def line_of(record: Any) -> str:
    """A value from Python as a file would have it, for a reader to check."""

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else repr(value)

    return json.dumps(record, default=plain)


def is_array(lines: list[str]) -> bool:
    """Whether the file is one value, and so can't be read in pieces."""
    return next(filter(str.strip, lines), "").lstrip().startswith("[")


def begins(before: str, line: str) -> bool:
    """Whether a line starts a record, in a file that is no array."""
    return line.startswith("{") and not before.rstrip().endswith((",", "[", ":"))


def _records(text: str) -> Iterator[tuple[int, slice, Any]]:
    decode, start, stop, line = json.JSONDecoder().raw_decode, 0, 0, 0
    in_array = is_array([text])
    record = re.compile(r"[^\s,\[\]]" if in_array else r"\S")
    try:
        if in_array:
            json.loads(text)  # for its brackets and commas
        while found := record.search(text, stop):
            line, start = line + text.count("\n", start, found.start()), found.start()
            value, stop = decode(text, start)
            yield line, slice(start, stop), value
    except json.JSONDecodeError as error:
        if in_array and error.msg == "Extra data":
            raise LineError(0, "a record must be an object, and not an array") from None
        # A line that is cut short shows only at the start of the next.
        line = error.lineno - 1 if in_array or error.colno > 1 else line
        where = f", at column {error.colno}" * (line == error.lineno - 1)
        cause = error.msg.removesuffix(" at")
        raise LineError(line, f"not JSON: {cause}{where}") from None
    except (ValueError, RecursionError) as error:
        raise LineError(line, str(error)) from None


def _spelled(record: Any, before: str) -> str:
    """A record, indented as it was."""
    margins = re.findall(r"\n([ \t]*)", before)
    if not margins:
        return json.dumps(record, ensure_ascii=False)
    text = json.dumps(record, ensure_ascii=False, indent=margins[0][len(margins[-1]) :])
    return text.replace("\n", "\n" + margins[-1])
