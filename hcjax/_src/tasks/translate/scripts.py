"""Kinds of character."""

import re
import unicodedata

# The code points of scripts that put no spaces between words.
UNSPACED_RANGES = (
    (0x0E00, 0x0EFF),  # Thai and Lao
    (0x1000, 0x109F),  # Burmese
    (0x1780, 0x17FF),  # Khmer
    (0x2E80, 0x9FFF),  # kana, Han and their punctuation
    (0xF900, 0xFAFF),
    (0xFF00, 0xFFEF),  # full and half widths
    (0x20000, 0x3FFFF),
)
UNSPACED = "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED_RANGES)
LETTER = rf"[^\W_{UNSPACED}]"  # or a digit, of a script that has spaces

# How the unknown piece is spelled: a letter that has no case, and is all but unused.
GAP = "ǂ"


def is_symbol(character: str) -> bool:
    """Whether it stands for a word, as punctuation doesn't."""
    return unicodedata.category(character)[0] == "S" or character in "#%&*@\\§‰"


def bleu_tokenizer(targets: str) -> str:
    """sacreBLEU's name for the way to part these into words."""
    unspaced = re.findall(f"[{UNSPACED}]", targets)
    if len(unspaced) <= len(re.findall(f"{LETTER}+", targets)):
        return "13a"
    kana_or_thai = re.findall("[\u0e00-\u17ff\u3040-\u30ff]", targets)
    return "char" if len(kana_or_thai) > len(unspaced) / 10 else "zh"
