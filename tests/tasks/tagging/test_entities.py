"""From tags to entities and through buffers, with a tagger that draws each word's tag from its spelling."""

import itertools
import random
import zlib
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pytest

from hf_reprlearn import UserError
from hf_reprlearn.runtime import texts as buffering
from hf_reprlearn.runtime.entities import EntityPredictor
from hf_reprlearn.runtime.overlap import ReadAhead
from hf_reprlearn.runtime.spans import Decoded
from hf_reprlearn.text.schemes import SEGMENTATION_LABELS, label_set, spans_from_tags
from hf_reprlearn.text.splitting import Splitting

BIOES = label_set(["S-A", "S-O"])


def drawn(word, labels):
    number = zlib.crc32(word.encode())
    return number % len(labels), np.float32(number % 97 / 96)


def predictor_of(labels):
    def tag_ids(sentences, document_ids, meanwhile, constraint):
        meanwhile()
        meanwhile()
        found = [drawn(word, labels) for words in sentences.lists() for word in words]
        return Decoded(np.array([tag for tag, _ in found], np.int64), np.float32([chance for _, chance in found]))

    predictor, tokenizer = EntityPredictor(), SimpleNamespace(init_kwargs={}, splitting=Splitting())
    predictor.tagger = SimpleNamespace(labels=labels, tokenizer=tokenizer, document_context=False, tag_ids=tag_ids)
    predictor.tagger.names = None
    return predictor


def random_texts(count=150):
    rng = random.Random(0)
    parts = [*"abcdefgXYZ.,東京\n", *" " * 9]
    return ["".join(rng.choices(parts, k=rng.randrange(40))) for _ in range(count)]


def entities_one_by_one(text, labels, ignored):
    for words, offsets in Splitting()(text).sentences:
        tags = [labels[drawn(word, labels)[0]] for word in words]
        spans = [span for span in spans_from_tags(tags) if span.type == "O" or span.type not in ignored]
        outside = [(at, at + 1, "O") for at, tag in enumerate(tags) if tag == "O" and not ignored]
        for first, stop, name in sorted(spans + outside):
            start, end = offsets[first][0], offsets[stop - 1][1]
            score = fmean(drawn(word, labels)[1] for word in words[first:stop])
            yield {"entity_group": name, "score": score, "word": text[start:end], "start": start, "end": end}


@pytest.fixture
def small_buffers(monkeypatch):
    monkeypatch.setattr(buffering, "_CHARACTERS_AT_ONCE", 300)
    monkeypatch.setattr("hf_reprlearn.text.split_texts._FEW_CHARACTERS", 200)  # so that some are split in arrays


@pytest.mark.parametrize("labels", [BIOES, label_set(["B-A", "B-B"]), ["O", "B-A", "M-A", "L-A", "U-A"]], ids=str)
@pytest.mark.parametrize("ignored", [["O"], [], ["A"]], ids=str)
def test_entities_are_the_spans_of_each_sentences_tags(labels, ignored, small_buffers):
    found = predictor_of(labels).stream(random_texts(), ignore_labels=ignored)
    assert list(found) == [list(entities_one_by_one(text, labels, ignored)) for text in random_texts()]


def test_words_are_numbered_within_their_own_text():
    found = predictor_of(BIOES).stream(random_texts(), aggregation_strategy="none", ignore_labels=[])
    for text, words in zip(random_texts(), found, strict=True):
        numbered = [(word["index"], (word["start"], word["end"])) for word in words]
        assert numbered == list(enumerate(Splitting()(text).offsets))


def test_a_space_ends_a_segmented_word():
    words = [each["word"] for found in predictor_of(SEGMENTATION_LABELS).stream(random_texts()) for each in found]
    assert "".join(words) == "".join("".join(random_texts()).split())
    assert all(len(word.split()) == 1 for word in words)


def test_a_stream_is_read_one_buffer_ahead(small_buffers):
    numbers = itertools.count()
    results = predictor_of(BIOES).stream("twenty characters .." for _ in numbers)
    assert len(list(itertools.islice(results, 31))) == 31  # the first of the fourth buffer of ten
    assert next(numbers) == 50


def test_the_callers_function_is_refused_in_order(small_buffers):
    results, texts = [], ["a b; c"] * 55 + ["", "d"]
    with pytest.raises(UserError, match="not in the text"):
        results.extend(predictor_of(BIOES).stream(texts, split_into=lambda text: [text or "not in the text"]))
    assert len(results) == 55


def test_results_before_a_refused_text_come_first(small_buffers):
    results = []
    with pytest.raises(UserError, match="got 5"):
        results.extend(predictor_of(BIOES).stream([*random_texts(55), 5, "a"]))
    assert results == list(predictor_of(BIOES).stream(random_texts(55)))


def test_an_error_in_reading_ahead_waits_for_its_turn():
    numbers, results = ReadAhead(map(int, "12x3")), []
    with pytest.raises(ValueError, match="'x'"):
        for number in numbers:
            numbers.read_ahead()
            results.append(number)
    assert results == [1, 2]


def test_an_interrupt_is_not_held_back():
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ReadAhead(iter(interrupted, None)).read_ahead()
