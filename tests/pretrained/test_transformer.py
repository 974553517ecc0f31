"""The transformer against that of transformers, and its words against a plain loop."""

import itertools
import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import tokenizers
import torch
import transformers

from hcjax._src.pretrained import checkpoint, frozen, pieces
from hcjax._src.pretrained.frozen import Frozen
from tests.pretrained import made_up

TEXT = ["bert", "minilm", "distilbert", "roberta", "xlm-roberta"]


def states_of(model, ids):
    with torch.no_grad():
        found = model(torch.tensor([ids]), output_hidden_states=True)
    return torch.cat(found.hidden_states).numpy()


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, atol=1e-4)


@pytest.mark.parametrize("family", TEXT)
def test_each_example_of_a_row_has_the_hidden_states_of_transformers(tiny, family):
    folder, model = tiny(family)
    module, params = checkpoint.find(str(folder)).load(2)
    ids = np.random.default_rng(0).integers(2, 400, 64)
    examples = np.repeat(
        [7, 3, 4, -1], [5, 24, 1, 34]
    )  # padding may be longer than any
    found = module.apply(params, ids, examples)
    for own in (slice(5), slice(5, 29), slice(29, 30)):
        close(found[:, own], states_of(model, ids[own].tolist()))


@pytest.mark.parametrize("family", ["vit", "dinov2"])
def test_patches_have_the_hidden_states_of_transformers(tiny, family):
    folder, model = tiny(family)
    images = np.random.default_rng(0).integers(256, size=(2, 16, 16, 3), dtype="u1")
    pixels = (images / 255 - [0.4, 0.5, 0.6]) / [0.2, 0.3, 0.4]
    x = torch.tensor(pixels).float().permute(0, 3, 1, 2)
    wanted, own = model(x, output_hidden_states=True), checkpoint.find(str(folder))
    close(Frozen(own, 2, 2).patches(images), wanted.last_hidden_state[:, 1:])
    first = model.layernorm(wanted.hidden_states[1])
    close(Frozen(own, 1, 1).patches(images), first[:, 1:])


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_a_word_is_the_mean_of_its_pieces_in_running_text(tiny, family):
    folder, model = tiny(family)
    texts = made_up.texts([3, 1, 2, 3, 0, 2] * 8)
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    found = Frozen(checkpoint.find(str(folder)), 1, 2).words(texts)
    assert [len(rows) for rows in found] == [*map(len, texts)]
    for words, rows in zip(texts, found, strict=True):
        split = tokenizer.encode(" " + " ".join(words))
        states = states_of(model, split.ids)[1:].mean(axis=0)
        for i, row in enumerate(rows):
            close(row, states[np.array(split.word_ids) == i].mean(axis=0))


def test_packing_and_padding_change_no_result_and_take_few_shapes(tiny, monkeypatch):
    encoder = Frozen(checkpoint.find(str(tiny("minilm")[0])), 1, 2)
    texts, shapes = made_up.texts([1, 50, 4, 200, *range(5, 35), 2]), set()
    run = frozen._states

    def spy(*arguments):
        shapes.add(arguments[-1].shape)
        return run(*arguments)

    monkeypatch.setattr(frozen, "_states", spy)
    for text, rows in zip(texts, encoder.words(texts), strict=True):
        close(rows, encoder.words([text])[0])
    assert {width for _, width in shapes} == {64, 128, 512} and len(shapes) <= 6


@pytest.mark.parametrize("size", [1, 8, 22, 510])
def test_windows_speak_once_for_each_piece_and_give_it_context(size):
    for length in [*range(100), 511, 893, 5000]:
        found = pieces.cuts(7, 7 + length, size)
        assert [i for _, own in found for i in own] == [*range(7, 7 + length)]
        for seen, own in found:
            assert len(seen) == min(size, length)
            assert seen.start == 7 or own.start - seen.start >= size // 8
            assert seen.stop == 7 + length or seen.stop - own.stop >= size // 8


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_odd_words_and_long_texts_lose_no_piece(tiny, family):
    folder, model = tiny(family)
    found = checkpoint.find(str(folder))
    odd = ["\u200b", "", " ", "ha" * 45, "北京", "שלום", "😀", "\ud83d", "in the"]
    text = [*made_up.texts([20])[0], *odd, "</s>", "[SEP]", "<pad>", "Oslo"]
    split, size = found.splitter.split(text), found.sizes.positions - 2
    ids = [*itertools.chain(*split)]
    assert all(split) and len(split[23]) > size and not {0, 1, 2} & {*ids}
    states = []
    for seen, own in pieces.cuts(0, len(ids), size):
        window = states_of(model, [0, *(ids[i] for i in seen), 2])
        states += [window[1:, 1 + seen.index(i)].mean(axis=0) for i in own]
    parts = np.split(np.array(states), np.cumsum([*map(len, split)])[:-1])
    close(Frozen(found, 1, 2).words([text])[0], [p.mean(axis=0) for p in parts])


def test_a_word_with_no_pieces_is_unknown_and_accents_have_one_spelling(tiny):
    assert checkpoint.find(str(tiny("bert")[0])).splitter.split(["\u200b"]) == [[3]]
    one, other = checkpoint.find(str(tiny("roberta")[0])).splitter.split(
        ["é", "e\u0301"]
    )
    assert one == other


def test_an_older_bert_in_half_precision_loads(tiny, tmp_path):
    old = shutil.copytree(folder := tiny("bert")[0], tmp_path / "old")
    ids = json.loads((old / "tokenizer.json").read_text())["model"]["vocab"]
    (old / "tokenizer.json").unlink()
    (old / "vocab.txt").write_text("\n".join(sorted(ids, key=ids.get)))
    (old / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    tensors = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): (
            tensor.bfloat16()
        )
        for name, tensor in safetensors.torch.load_file(
            old / "model.safetensors"
        ).items()
    }
    safetensors.torch.save_file(tensors, old / "model.safetensors")
    found, wanted = (
        Frozen(checkpoint.find(str(each)), 1, 2).words([made_up.WORDS])
        for each in (old, folder)
    )
    np.testing.assert_allclose(found, wanted, atol=0.1)


def test_a_real_model_by_name_gives_the_states_of_transformers():
    found = checkpoint.find(made_up.MINILM)
    tokenizer = tokenizers.Tokenizer.from_file(str(found.folder / "tokenizer.json"))
    tokenizer.no_padding()
    model = transformers.AutoModel.from_pretrained(found.folder)
    words = ["Zoë", "rowed", "unhurriedly", "to", "Ærø", "(", "東京", ")", "!"]
    split = tokenizer.encode(words, is_pretokenized=True)
    states = states_of(model, split.ids)[3:6].mean(axis=0)
    wanted = [states[np.array(split.word_ids) == i].mean(axis=0) for i in range(9)]
    close(Frozen(found, 3, 5).words([words])[0], wanted)
    assert len(found.revision) == 40
