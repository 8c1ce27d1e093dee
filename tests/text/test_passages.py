"""Dividing a text for a model, and joining what it writes."""

import random

import pytest

from hf_reprlearn.text.passages import beginning_of, passages_of
from hf_reprlearn.text.typography import without_marks


def up_to(size):
    return lambda text: len(text) <= size


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Go now. We ate, and then left", ["Go now.", "We ate, and then left"]),
        ("when it rains, we all stay at home", ["when it rains,", "we all stay at home"]),
        ("it costs 1,000 pounds or more", ["it costs 1,000", "pounds or more"]),
        ("我今天去北京，" + "好" * 20, ["我今天去北京，", "好" * 20]),
        ("น้" * 13, ["น้" * 7, "น้" * 6]),
    ],
)
def test_a_long_part_is_divided_at_the_best_place(text, parts):
    passages = passages_of(text, "none").within(up_to(22))
    assert (passages.parts, passages.joined(parts)) == (parts, text)


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        ("It rains. Tom left.", ["下雨了。", "Tom走了。"], "下雨了。Tom走了。"),
        ("It rains. We left.", ["「雨だ!」", "出た."], "「雨だ!」出た."),
        ("下雨了。我们走了。", ["It rains.", "We left."], "It rains. We left."),
        ("It rains. We left.", ["비가 온다.", "떠났다."], "비가 온다. 떠났다."),
        ("It rains. We left.", ["ฝนตก", "เราไป"], "ฝนตก เราไป"),
        ("It rains.\n\nWe left.", ["下雨了。", "我们走了。"], "下雨了。\n\n我们走了。"),
        ("It rains. Oh. We left.", ["A.", "", "B."], "A. B."),
    ],
)
def test_spaces_between_sentences_follow_the_target(source, written, expected):
    assert passages_of(source, "sentences").joined(written) == expected


def test_a_wrapped_sentence_is_one_line():
    assert passages_of("We saw the old \r\n  house. It fell.", "sentences").parts == [
        "We saw the old house.",
        "It fell.",
    ]
    assert passages_of("我今天\n去北京。", "paragraphs").parts == ["我今天去北京。"]


def test_every_character_is_read_or_kept():
    draws = random.Random(0)
    pieces = [
        *"a北น。,.-•#\t\n ",
        "Word ",
        ". ",
        "\n\n",
        "\r\n",
        "\n- ",
        "e\u0301",
        "\u200b",
        "\u2028",
        "\x1c",
        "\u00a0",
    ]
    for _ in range(1000):
        text, fits = without_marks("".join(draws.choices(pieces, k=draws.randrange(30)))), up_to(draws.randint(1, 20))
        passages = passages_of(text, draws.choice(["sentences", "lines", "paragraphs", "none"])).within(fits)
        assert all(map(fits, passages.parts))
        assert "".join(passages.joined(passages.parts).split()) == "".join(text.split())
        assert fits(start := beginning_of(text.strip(), fits))
        assert text.strip().startswith(start)
