import random
import textwrap
import unicodedata

import pytest

from hf_reprlearn import UserError
from hf_reprlearn.text.schemes import Span
from hf_reprlearn.text.sentences import SPLIT_RULES, sentence_offsets
from hf_reprlearn.text.splitting import Splitting
from tests.raw_text_support import mixed_text

PROSE = (
    "The delegation from the United Arab Emirates met Angela Merkel and Jean Claude Juncker at the European Central "
    "Bank in Frankfurt am Main, where the International Monetary Fund had opened an office."
)


def parts(text, rule="sentences"):
    return [text[start:end].strip() for start, end in sentence_offsets(text, rule)]


@pytest.mark.parametrize(
    "marked",
    [
        "Dr. Okafor paid $3.50 in the U.S. today. |Then he left! |Why?",
        "He left the U.S. |The U.S. Army and J. R. Smith of Acme Inc. in St. Louis stayed.",
        "“Is it so?” she asked. |“It is.” |(So it was.) |Yahoo! rose.",
        "It is No. 5 on p. 7. |He said no. |Then he left.",
        "i was there. |it was fine.",
        "Er kam am 3. Oktober, z.B. mit Prof. Müller. |Sie ging.",
        "« Il part. » |Mme. Roy reste.",
        "Он жил в г. Москве на ул. Мира. |Она уехала.",
        "他来了。|“你好！”|她说？|好!|走吧",
        "「行く。」と言った。|本当だ。",
        "هل جاء؟ |نعم. |ذهب",
        "وہ آیا۔ |وہ گیا۔",
        "वह आया। |वह गया।",
        "그가 왔다. |그가 갔다.",
        "ሰላም ነው። |ደህና",
        "Best regards,\n|John Smith\n\n|Mary Jones wrote:",
        "Offices:\r\n|London\r\n|Paris\r\n|Berlin",
        "We visited\n|- New York\n|- Los Angeles and\n|1. San Jose\n|2. the rest.",
        "Offices • London • Paris".replace("•", "|•"),
        "From: John Smith\n|To: Mary Jones\n|Subject: We met in Paris.",
        "Hi John,\n|Mary said yes.",
        "Merkel visits Lisbon\n|Angela Merkel arrived on Monday for three days of talks about the budget.",
        "Angela Merkel, Chancellor of Germany, Berlin\n|Emmanuel Macron, President of France, Paris",
        "Ajax\t|3\t|1\n|Real Madrid\t|2\t|0",
        "new york\n|los angeles\n|paris",
        "We met Angela\nMerkel in Berlin on Monday.",
        "Yesterday we met Angela\nMerkel in Berlin.",
        "## Meeting in New York\n|London was quiet.",
        "Weekly report from Germany\n|France and Spain signed a deal on Monday.",
        "- The talks were opened by Angela\n  Merkel\n|- It is about the whole United\n  States",
        "On Monday, John Smith wrote\n|> We had a meeting with Angela\n> Merkel. |She left\n|>\n|> Bye\n|Thanks.",
        "J.-P. Sartre est venu. |ए. पी. जे. अब्दुल कलाम आए. |जाओ",
        "قال د. محمد ذلك. |ดร. สมชาย",
        "３．５です．|次です．",
    ],
)
def test_a_text_is_split_where_a_reader_would(marked):
    expected = [each.strip() for each in marked.split("|")]
    assert parts(marked.replace("|", "")) == expected
    decomposed = unicodedata.normalize("NFD", marked).replace(" ", "\u200b ")
    assert len(parts(decomposed.replace("|", ""))) == len(expected)


@pytest.mark.parametrize("width", range(40, 121, 4))
def test_a_hard_wrapped_sentence_stays_whole_at_any_width(width):
    text = textwrap.fill(f"{PROSE} {PROSE}", width)
    assert [" ".join(each.split()) for each in parts(text)] == [PROSE, PROSE]


def test_the_marks_of_a_reply_are_no_words_inside_a_sentence():
    (sentence,) = Splitting()("> We had a meeting with Angela\n> Merkel.").sentences
    assert sentence.words[-3:] == ["Angela", "Merkel", "."] and sentence.offsets[-2] == (33, 39)


def test_long_runs_of_flags_and_accents_are_split_like_short_ones():
    assert Splitting().words("a " + "🇩🇪" * 30_001 + " b").words == ["a", *["🇩🇪"] * 30_001, "b"]
    assert Splitting().words("a" + "\u0301\u0316" * 50_000 + " b").offsets == [(0, 100_001), (100_002, 100_003)]


def test_the_rules_can_be_turned_off_or_replaced():
    text = "It rained. We then\nleft town.\n\nThe end"
    assert [len(parts(text, rule)) for rule in ("sentences", "lines", "paragraphs", "none")] == [3, 3, 2, 1]
    assert parts("a; b; a", lambda text: text.split(";")) == ["a;", "b;", "a"]
    assert parts("a; b; a", lambda text: [(0, 1), (6, 7)]) == ["a; b;", "a"]
    with pytest.raises(UserError, match="returned 'A'"):
        parts("a; b", lambda text: text.upper().split(";"))


def test_the_parts_cover_any_text_and_no_sentence_ends_inside_a_span():
    generator = random.Random(0)
    for _ in range(500):
        text = mixed_text(generator)
        for rule in SPLIT_RULES:
            assert "".join(text[start:end] for start, end in sentence_offsets(text, rule)) == text
        start, end = sorted(generator.choices(range(len(text) + 1), k=2))
        sentences = Splitting()(text, [Span(start, end, "X")]).sentences
        assert sum(any(start <= a and b <= end for a, b in sentence.offsets) for sentence in sentences) <= 1
