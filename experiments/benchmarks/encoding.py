"""A frozen encoder's speed, beside that of transformers on PyTorch.

    python -m experiments.benchmarks.encoding [--data_dir=DIR] [--publish] [NAME ...]

Both go from words to a vector for each, in float32, with neither loading nor compiling
timed. It needs the extra `test-pretrained`.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from absl import app

from experiments import pages
from experiments.benchmarks import measure
from experiments.options import DATA_DIR
from hcjax._src.pretrained import checkpoint
from hcjax._src.pretrained.frozen import Frozen
from hcjax._src.run import problems

_SENTENCES = 200  # from the start of WNUT's training data
_REPEATS = 2
TABLES = ("encoding",)
NAMES = ("sentence-transformers/all-MiniLM-L6-v2", "FacebookAI/roberta-base")


def peer(
    tokenizer: Any, model: Any, texts: list[Sequence[str]], size: int, sort: bool
) -> list[np.ndarray]:
    """The last layer's mean over each word's pieces, in padded batches."""
    import torch

    split = tokenizer(texts, is_split_into_words=True)
    lengths = [*map(len, split.input_ids)]
    order, found = np.argsort(lengths) if sort else np.arange(len(texts)), {}
    for batch in np.split(order, range(size, len(texts), size)):
        ids = {"input_ids": [split.input_ids[i] for i in batch]}
        with torch.inference_mode():
            states = model(**tokenizer.pad(ids, return_tensors="pt")).last_hidden_state
        for i, own in zip(batch.tolist(), states.numpy(), strict=True):
            pool = np.arange(len(texts[i]))[:, None] == np.array(split.word_ids(i))
            counts = pool.sum(axis=1, keepdims=True, dtype="f").clip(1)
            found[i] = pool / counts @ own[: lengths[i]]
    return [found[i] for i in range(len(texts))]


def rows(name: str, texts: list[Sequence[str]]) -> list[list[Any]]:
    """Each way's speed, through all the layers, after a check that they agree."""
    import transformers

    found = checkpoint.find(name)
    ours = Frozen(found, found.sizes.depth, found.sizes.depth)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    model = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False)
    theirs = functools.partial(peer, tokenizer, model, texts)
    np.testing.assert_allclose(
        ours.words(texts[:1])[0],
        peer(tokenizer, model, texts[:1], 1, False)[0],
        atol=1e-3,
    )
    calls = {
        "hcjax": lambda: ours.words(texts),
        "transformers, sorted by length, batches of 8": lambda: theirs(8, True),
        "transformers, in the text's order, batches of 32": lambda: theirs(32, False),
    }
    words = sum(map(len, texts))
    timed = measure.by_turns(calls, _REPEATS)
    return [[f"`{name}`", way, round(words / seconds)] for way, seconds in timed]


def main(arguments: list[str]) -> None:
    pages.begin(part=" ".join(arguments[1:]))
    corpus = problems.load("wnut_ner", DATA_DIR.value)[0].train.corpus
    texts = corpus.split(corpus.fields["word"])[:_SENTENCES]
    found = [row for name in arguments[1:] or NAMES for row in rows(name, texts)]
    measure.table("encoding", ["Encoder", "Run by", "Words a second"], found)


if __name__ == "__main__":
    app.run(main)
