import itertools
import threading

import pytest
import torch
import transformers

import hf_reprlearn
from hf_reprlearn import CompositeForTokenClassification, UserError, WordTokenizer
from tests.support import LABELS, ROWS, SENTENCES, recurrent_tagger, scramble

TEXT = "Angela  Merkel visited Lisbon."


@pytest.fixture(scope="module")
def pipe(trained):
    return hf_reprlearn.pipeline("token-classification", model=trained[0])


def spans(entities):
    return [(entity["entity_group"], entity["start"], entity["end"]) for entity in entities]


def test_entities_have_the_stock_shape_and_offsets_into_the_text(pipe):
    person, place = pipe(TEXT)
    assert person == {"entity_group": "PER", "score": person["score"], "word": "Angela  Merkel", "start": 0, "end": 14}
    assert spans([place]) == [("LOC", 23, 29)]
    words = pipe(TEXT, aggregation_strategy="none", ignore_labels=[])
    assert [word["entity"] for word in words] == ROWS[0]["tags"]
    assert 0.5 < person["score"] < min(words[0]["score"], words[1]["score"])


def test_a_model_without_a_calibration_scores_a_span_by_the_mean_of_its_tags(trained):
    model = transformers.AutoModelForTokenClassification.from_pretrained(trained[0])
    del model.config.score_calibration
    pipe = hf_reprlearn.pipeline(model=model)
    first, second, _ = pipe(TEXT, aggregation_strategy="none")
    assert pipe(TEXT)[0]["score"] == pytest.approx((first["score"] + second["score"]) / 2)


def test_offsets_count_characters_not_bytes(pipe):
    text = "😀 Zoë\u00a0Okafor, 東京."
    words = pipe(text, aggregation_strategy="none", ignore_labels=[])
    assert [text[word["start"] : word["end"]] for word in words] == ["😀", "Zoë", "Okafor", ",", "東", "京", "."]


def test_lists_and_streams_keep_their_order(pipe):
    texts = ["", TEXT, "Rain", " ", "Paris thanked Ada"]
    expected = [spans(pipe(text)) for text in texts]
    assert list(map(spans, pipe(texts))) == expected
    assert list(map(spans, itertools.islice(pipe(itertools.cycle(texts)), 5))) == expected
    assert pipe([]) == []


def test_the_next_texts_are_read_in_this_thread_while_others_run_the_kernels(monkeypatch):
    pipe, readers = hf_reprlearn.pipeline("ner", *recurrent_tagger()), []
    monkeypatch.setattr("hf_reprlearn.runtime.texts._CHARACTERS_AT_ONCE", 10_000)
    texts = [f"{TEXT} {TEXT[:size]}. " * 400 for size in range(4)]  # each fills a buffer
    expected = [spans(pipe(text)) for text in texts]
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    results = pipe(readers.append(threading.current_thread()) or text for text in texts)
    first = next(results)
    assert len(readers) == 2
    assert list(map(spans, [first, *results])) == expected
    assert set(readers) == {threading.current_thread()}


def test_split_words_are_taken_as_given(pipe):
    options = {"is_split_into_words": True, "aggregation_strategy": "none", "ignore_labels": []}
    for given in (["don't", "go."], "don't go."):
        assert [word["word"] for word in pipe(given, **options)] == ["don't", "go."]


def test_long_text_is_tagged_to_its_end(pipe):
    text = f"{TEXT} " * 1000
    words = pipe(text, aggregation_strategy="none", ignore_labels=[])
    assert len(words) == 5000
    assert words[-1]["end"] == len(text) - 1


@pytest.mark.parametrize("kind", ["recurrent", "bert"])
def test_the_stock_pipeline_finds_the_same_viterbi_path(kind, stock_folders, tmp_path):
    model, tokenizer = recurrent_tagger()
    if kind == "bert":
        model = scramble(CompositeForTokenClassification.from_encoder_pretrained(stock_folders[kind], LABELS))
        tokenizer = WordTokenizer.from_hub(stock_folders[kind])
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    texts = [" ".join(words) for words in SENTENCES]
    expected = list(map(spans, hf_reprlearn.pipeline(model=tmp_path)(texts)))
    assert any(expected)
    stock = transformers.pipeline("token-classification", model=str(tmp_path), aggregation_strategy="simple")
    assert list(map(spans, stock(texts))) == expected
    assert list(map(spans, stock(texts, batch_size=4))) == expected


@pytest.mark.parametrize("strategy", ["first", "average", "max"])
def test_the_stock_pipelines_word_strategies_keep_punctuation_apart(trained, pipe, strategy):
    stock = transformers.pipeline("token-classification", model=str(trained[0]), aggregation_strategy=strategy)
    assert spans(stock(TEXT)) == spans(pipe(TEXT)) == [("PER", 0, 14), ("LOC", 23, 29)]


def test_a_model_that_gives_nan_is_not_believed():
    model, tokenizer = recurrent_tagger()
    model.tagger.classifier.bias.data[0] = float("nan")
    with pytest.raises(UserError, match="NaN"):
        hf_reprlearn.pipeline("ner", model, tokenizer)(TEXT)


def test_word_classes_are_never_grouped():
    model, tokenizer = recurrent_tagger(["NOUN", "VERB"])
    assert [word["word"] for word in hf_reprlearn.pipeline("ner", model, tokenizer)(TEXT)] == SENTENCES[0]


def test_predict_streams_a_file(trained, pipe, tmp_path):
    (tmp_path / "texts.txt").write_text(f"{TEXT}\r\n\r\nRain", encoding="utf-8-sig")
    predictions = hf_reprlearn.predict(trained[0], input_file=tmp_path / "texts.txt")
    assert list(map(spans, predictions)) == [spans(pipe(TEXT)), [], []]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, {}, "Give it a text"),
        ([TEXT, float("nan")], {}, "got nan"),
        (TEXT.encode(), {}, "Give it a text"),
        ({"text": TEXT}, {}, "Give it a text"),
        ("a" * 1_000_001, {}, "limit of 1,000,000"),
        ("caf\udce9", {}, "not valid Unicode"),
        (TEXT, {"ignore_label": []}, "Did you mean 'ignore_labels'"),
        (TEXT, {"aggregation_strategy": "best"}, "not one of"),
        (TEXT, {"ignore_labels": ["PER", TEXT]}, "has no label 'Angela"),
    ],
    ids=["none", "nan", "bytes", "dict", "too-long", "surrogate", "misspelt", "strategy", "label"],
)
def test_bad_input_is_explained(pipe, text, options, message):
    with pytest.raises(UserError, match=message):
        pipe(text, **options)
