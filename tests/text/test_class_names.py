"""The names of classes are read as words."""

import random

import pytest

from hf_reprlearn.text.class_names import as_words


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("card_arrival", "card arrival"),
        ("Refund_not_showing_up", "Refund not showing up"),
        ("CARD_ARRIVAL", "card arrival"),
        ("AddToPlaylist", "Add To Playlist"),
        ("ATMSupport", "ATM Support"),
        ("größeÄndern", "größe Ändern"),
        ("rec.sport.hockey", "rec sport hockey"),
        ("__top_up  by PayPal", "top up by PayPal"),
    ],
)
def test_an_identifier_becomes_words(name, words):
    assert as_words(name) == words


@pytest.mark.parametrize(
    "name", ["sports", "not urgent", "Sci/Tech", "e-mail", "iPhone", "McDonald", "U.S.", "ATMs", "1.5", "体育", "_", ""]
)
def test_what_is_text_already_stays(name):
    assert as_words(name) == name


def test_no_letter_or_digit_is_lost_or_moved():
    def kept(text):
        return "".join(filter(str.isalnum, text)).lower()

    draw = random.Random(0)
    for name in ("".join(draw.choices("abéAB1_. -", k=draw.randrange(12))) for _ in range(500)):
        assert kept(as_words(name)) == kept(name)
