"""A checkpoint's tokeniser, under the settings of its `tokenizer_config.json`.

As in transformers, those prevail over `tokenizer.json`.
"""

import pathlib
from typing import TYPE_CHECKING, Any

from hcjax._src.core.errors import InputError
from hcjax._src.io import files
from hcjax._src.nn.weights import Config, require
from hcjax._src.pretrained.sources import Source, read_json

if TYPE_CHECKING:
    import tokenizers

WHOLE, SETTINGS = "tokenizer.json", "tokenizer_config.json"
WORD_PIECES = "vocab.txt"  # with its settings, all that an older BERT has

# The arguments of a `BertNormalizer`, by their names among the settings.
_NORMALIZER = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
_MARKS = ("unk_token", "cls_token", "sep_token")
_GENERIC = ("PreTrainedTokenizer", "TokenizersBackend")  # take `WHOLE` as it is
_OF_WORD_PIECES = ["BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer"]


def files_of(source: Source) -> list[str]:
    """Those that `read` needs."""
    if source.first(WHOLE, WORD_PIECES) == WHOLE:
        return [WHOLE]
    return [WORD_PIECES, source.first(SETTINGS)]


def read(path: pathlib.Path, overrides: Config) -> "tokenizers.Tokenizer":
    """From a `WHOLE` or a `WORD_PIECES`, with what `overrides_of` gave."""
    import tokenizers

    if path.name == WHOLE:
        text = files.read_bytes(path).decode()
    else:
        lower = read_json(path.with_name(SETTINGS)).get("do_lower_case", True)
        text = tokenizers.BertWordPieceTokenizer(str(path), lowercase=lower).to_str()
    found = tokenizers.Tokenizer.from_str(text)
    if isinstance(found.model, tokenizers.models.BPE):
        found.model.dropout = None  # or a word's pieces would be random
    if arguments := overrides.get("normalizer"):
        found.normalizer = tokenizers.normalizers.BertNormalizer(**arguments)
    found.add_tokens([tokenizers.AddedToken(**t) for t in overrides.get("added", [])])
    return found


def overrides_of(source: Source, name: str, config: Config) -> dict[str, Any]:
    """What the settings change in the tokeniser of that file. It refuses the rest."""
    import tokenizers

    settings, plain = source.settings(SETTINGS), read(source.folder / name, {})
    kind = settings.get("tokenizer_class") or config.get("tokenizer_class") or ""
    kind = kind.removesuffix("Fast")
    if name == WORD_PIECES and kind:
        require({"tokenizer_class": kind}, {"tokenizer_class": _OF_WORD_PIECES})
    if (kind or config["model_type"]) in ("XLMRobertaTokenizer", "xlm-roberta"):
        require(settings, {"add_prefix_space": [True, None]})
    found: dict[str, Any] = {}
    if isinstance(plain.model, tokenizers.models.WordPiece) and kind not in _GENERIC:
        _check_marks(plain, settings)
        found["normalizer"] = _normalizer(plain, settings)
    added = settings.get("added_tokens_decoder")
    if added is None and name == WORD_PIECES:
        ids = source.settings("added_tokens.json")
        added = {i: {"content": text} for text, i in ids.items()}
    found["added"] = _added(plain, added or {})
    return {key: own for key, own in found.items() if own}


def _check_marks(tokenizer: "tokenizers.Tokenizer", settings: Config) -> None:
    ends = tokenizer.encode("")
    pairs = zip(ends.tokens, ends.attention_mask, strict=True)
    used = [tokenizer.model.unk_token, *(token for token, real in pairs if real)]
    for name, own in zip(_MARKS, used, strict=False):
        stated = settings.get(name) or own
        stated = stated["content"] if isinstance(stated, dict) else stated
        require({name: stated}, {name: [own]})


def _normalizer(tokenizer: "tokenizers.Tokenizer", settings: Config) -> dict[str, Any]:
    """The arguments of another, if the settings are at odds with its own."""
    import tokenizers

    stated = {new: settings[old] for old, new in _NORMALIZER.items() if old in settings}
    if not isinstance(tokenizer.normalizer, tokenizers.normalizers.BertNormalizer):
        return stated
    names = ["clean_text", *_NORMALIZER.values()]
    own = {name: getattr(tokenizer.normalizer, name) for name in names}
    return {} if own | stated == own else own | stated


def _added(tokenizer: "tokenizers.Tokenizer", added: Config) -> list[dict[str, Any]]:
    """Those of the added tokens, by id, that it lacks. It is given them."""
    import tokenizers

    known = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    found = []
    for number in sorted(added, key=int):
        token = added[number]
        if token["content"] in known:
            continue
        found.append(token)
        tokenizer.add_tokens([tokenizers.AddedToken(**token)])
        if tokenizer.token_to_id(token["content"]) != int(number):
            cause = f"its added token {token['content']} can't have the id {number}"
            raise InputError(cause)
    return found
