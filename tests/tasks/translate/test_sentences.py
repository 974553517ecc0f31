"""Cutting a line into sentences, and joining their translations."""

import pytest

from hcjax._src.tasks.translate import scripts, sentences


@pytest.mark.parametrize(
    "text",
    [
        "It is on Monday.|Bring it!|Why not?|Thank you.",
        "Dr. Lee met Adnan Z. Amin of the U.S. Army in St. Paul.",
        "Take vitamin C.|It costs 3.50, or approx. 4.|Call us.",
        '"Why?" he asked.|(She left.)|“So did I.”|¿Y tú?',
        "1. Open the door.|Use e.g. Python.|{name} is here.",
        "Im 20. Jahrhundert kam er.|Er blieb bis 1990.|Dann ging er.",
        "<b>Stop.</b>|<i>Go</i> on.",
        "a man runs .|a dog sits .",
        "他来了。|她走了。|好",
        "",
    ],
)
def test_a_line_is_cut_at_the_ends_of_sentences_and_joined_again(text):
    wanted = text.split("|")
    line = text.replace("。|", "。").replace("|", " ")
    assert sentences.split(line) == wanted and sentences.joined(wanted) == line


def test_a_true_translation_gets_a_part_for_each_sentence():
    source = ["He came home.", "She left the house."]
    found = sentences.split_like("Er kam heim, und sie ging fort.", source)
    assert found == ["Er kam heim,", "und sie ging fort."]
    found = sentences.split_like(
        "Ja. Er kam nach Hause. Sie ging aus dem Haus.", source
    )
    assert found == ["Ja. Er kam nach Hause.", "Sie ging aus dem Haus."]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Ein Hund in 北京 läuft.", "13a"),
        ("狗在 Oslo 跑。", "zh"),
        ("犬が走る", "char"),
    ],
)
def test_bleu_s_words_suit_the_script(text, name):
    assert scripts.bleu_tokenizer(text) == name
