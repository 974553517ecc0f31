"""The words of CoNLL-U files."""

import re

from hcjax._src.core.errors import LineError

_WORD, _OTHER = re.compile(r"\d+"), re.compile(r"\d+[-.]\d+")


def words(lines: list[str]) -> list[list[tuple[int, list[str]]]]:
    """For each word of each sentence, the index of its line and its ten cells."""
    sentences: list[list[tuple[int, list[str]]]] = [[]]
    for i, line in enumerate(lines):
        if not line.strip():
            sentences.append([])
        elif not line.startswith("#"):
            row = [cell.strip(" ") for cell in line.rstrip(" \t").split("\t")]
            if len(row) != 10:
                raise LineError(i, f"{len(row)} tab-separated columns, not 10")
            if _WORD.fullmatch(row[0]):
                if int(row[0]) != (expected := len(sentences[-1]) + 1):
                    raise LineError(i, f"word {row[0]}, where {expected} should be")
                sentences[-1].append((i, row))
            elif not _OTHER.fullmatch(row[0]):
                raise LineError(i, f"{row[0]!r} is not the ID of a word")
    return [sentence for sentence in sentences if sentence]
