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
        "Ajax\t3\t1\n|Real Madrid\t2\t0",
        "new york\n|los angeles\n|paris",
        "We met Angela\nMerkel in Berlin yesterday.",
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
