"""Fine-tuning MiniLM on `wnut_ner`, beside transformers on PyTorch.

    python -m experiments.benchmarks.tuning [--data_dir=DIR] [--publish]

Both take the same rate, schedule and epochs, and about 16 sentences a batch. Each is
timed from the words to a trained model, with loading and compiling. It needs the extra
`test-pretrained`.
"""

import math
from typing import Any

import numpy as np
from absl import app

from experiments import pages
from experiments.benchmarks import measure
from experiments.options import DATA_DIR
from hcjax._src.io import spans
from hcjax._src.run import problems, training

TABLES = ("tuning",)
NAME, EPOCHS, RATE, BATCH = "sentence-transformers/all-MiniLM-L6-v2", 3, 2e-4, 16
OURS: dict[str, Any] = {"algorithm": "dagger", "window": 0, "affixes": 0}
OURS |= {"miss_cost": 16, "margin": 1.5}
_SORTED = 16  # batches, whose sentences are dealt by their length
_BIASES = np.arange(0, 4.1, 0.5)


class Peer:
    """A softmax on each word's first piece, with little padding."""

    def __init__(self, corpus: Any) -> None:
        import torch
        import transformers

        torch.manual_seed(0)
        self.labels = sorted(set(corpus.labels))
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
        self.model = transformers.AutoModelForTokenClassification.from_pretrained(
            NAME, num_labels=len(self.labels), attention_probs_dropout_prob=0.0
        ).train()
        texts = corpus.split(corpus.fields["word"])
        golds = corpus.split([*map(self.labels.index, corpus.labels)])
        lengths = np.array(
            self.tokenizer(texts, is_split_into_words=True, return_length=True).length
        )
        steps, rng = EPOCHS * math.ceil(len(texts) / BATCH), np.random.default_rng(0)
        adam = torch.optim.AdamW(self.model.parameters(), RATE, fused=True)
        schedule = transformers.get_linear_schedule_with_warmup(
            adam, steps // 10, steps
        )
        for _ in range(EPOCHS):
            order = rng.permutation(len(texts))
            order = order[
                np.lexsort([lengths[order], np.arange(len(order)) // (_SORTED * BATCH)])
            ]
            batches = np.split(order, range(BATCH, len(order), BATCH))
            for batch in (batches[i] for i in rng.permutation(len(batches))):
                truth = torch.tensor([y for i in batch for y in golds[i]])
                logits = self._logits([texts[i] for i in batch])
                torch.nn.functional.cross_entropy(logits, truth).backward()
                torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
                adam.step()
                schedule.step()
                adam.zero_grad()
        self.model.eval().requires_grad_(False)

    def f1s(self, corpus: Any) -> list[float]:
        """Span F1 under each bias against `O`, since most errors are misses."""
        texts = corpus.split(corpus.fields["word"])
        starts = range(0, len(texts), BATCH)
        logits = np.vstack([self._logits(texts[i : i + BATCH]).numpy() for i in starts])
        names, truth = np.array(self.labels), corpus.split(corpus.labels)
        found = (names[(logits - b * (names == "O")).argmax(axis=1)] for b in _BIASES)
        return [spans.f1(corpus.split(each.tolist()), truth) for each in found]

    def _logits(self, texts: list[Any]) -> Any:
        """`[words, K]`. A word with no pieces takes the start's."""
        split = self.tokenizer(
            texts, is_split_into_words=True, padding=True, return_tensors="pt"
        )
        rows, columns = [], []
        for i, text in enumerate(texts):
            words = split.word_ids(i)
            rows += [i] * len(text)
            columns += [words.index(j) if j in words else 0 for j in range(len(text))]
        return self.model(**split).logits[rows, columns]


def main(arguments: list[str]) -> None:
    pages.begin(arguments[1:])
    train, dev, test = problems.load("wnut_ner", DATA_DIR.value)[0]
    tuning = {"finetune_epochs": EPOCHS, "finetune_learning_rate": RATE}
    settings = problems.settings_of(
        "sequence", pretrained=NAME, finetune=True, **tuning, **OURS
    )
    ours = measure.once(lambda: [training.train(settings, train, dev)])
    figures = [ours.value[0].evaluate(each)["span_f1"] for each in (dev, test)]
    rows = [["hcjax", *figures, round(ours.cpu)]]
    theirs = measure.once(lambda: [Peer(train.corpus)])
    f1s = np.array([theirs.value[0].f1s(each.corpus) for each in (dev, test)])
    rows += [["transformers", *f1s[:, 0], round(theirs.cpu)]]
    rows += [["the same, with a bias against `O`", *f1s[:, f1s[0].argmax()], ""]]
    measure.table("tuning", ["", "Dev span F1", "Span F1", "CPU seconds"], rows)


if __name__ == "__main__":
    app.run(main)
