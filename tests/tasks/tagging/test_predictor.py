import random

import pytest
import torch
from transformers import AutoModelForTokenClassification

from hf_reprlearn import CompositeForTokenClassification, Tagger, TaggingCollator, UserError, WordTokenizer
from hf_reprlearn.metrics.tagging import score_tags
from tests.support import LABELS, ROWS, SENTENCES, recurrent_tagger, save_stock, scramble

WORDS = [word for words in SENTENCES for word in words]


@pytest.fixture(params=["bilstm-crf", "bigru-softmax", "bert", "roberta"])
def model_and_tokenizer(request, stock_folders):
    if request.param == "bilstm-crf":
        return recurrent_tagger()
    if request.param == "bigru-softmax":
        return recurrent_tagger(cell="gru", head="softmax")
    folder = stock_folders[request.param]
    model = CompositeForTokenClassification.from_encoder_pretrained(folder, LABELS)
    return scramble(model), WordTokenizer.from_hub(folder)


@pytest.mark.parametrize("batch_tokens", [1, 4096])
def test_tags_and_probabilities_are_those_of_the_models_forward(model_and_tokenizer, batch_tokens):
    model, tokenizer = model_and_tokenizer
    tagged = Tagger(model, tokenizer, batch_tokens)([[], *SENTENCES], probabilities=True)
    assert tagged[0] == ([], [])
    assert Tagger(model, tokenizer)([]) == []
    assert Tagger(model, tokenizer)([[]]) == [([], None)]
    for row, (tags, probabilities) in zip(ROWS, tagged[1:], strict=True):
        output = model(**TaggingCollator(tokenizer, LABELS)([row]))
        words = output.tags >= 0
        assert tags == [LABELS[index] for index in output.tags[words]]
        marginals = model.tagger.decoder.marginals(output.emissions, words)[words]
        assert probabilities == pytest.approx(marginals.gather(1, output.tags[words][:, None])[:, 0].tolist(), abs=1e-4)


def test_text_past_the_window_gets_one_tag_for_each_word(model_and_tokenizer):
    model, tokenizer = model_and_tokenizer
    tokenizer.model_max_length = 20
    words = [*random.Random(0).choices(WORDS, k=300), "x" * 90, "met"]  # one word is longer than a window
    (tagged,) = Tagger(model, tokenizer)([words])
    assert len(tagged.tags) == len(words)
    if model.config.head == "crf":
        assert score_tags([tagged.tags], [["O"] * len(words)])["ill_formed"] == 0


def test_windows_put_each_score_at_its_own_word(tmp_path):
    """With no layers and no positions, a stock model tags a word by its first token alone."""
    folder = save_stock("bert", tmp_path, AutoModelForTokenClassification, num_hidden_layers=0, num_labels=30)
    model, tokenizer = AutoModelForTokenClassification.from_pretrained(folder), WordTokenizer.from_hub(folder)
    torch.nn.init.zeros_(scramble(model).bert.embeddings.position_embeddings.weight)
    torch.nn.init.normal_(model.bert.embeddings.word_embeddings.weight, std=5)
    tagger, words = Tagger(model, tokenizer), random.Random(0).choices(WORDS, k=500)
    expected = [tagged.tags[0] for tagged in tagger([[word] for word in words])]
    assert len(set(expected)) > 5
    assert tagger([words])[0].tags == expected
    in_one_document = tagger([words[:7], words[7:400], words[400:]], document_ids="aab")
    assert [tag for tagged in in_one_document for tag in tagged.tags] == expected


def test_context_comes_only_from_the_same_document():
    tagger = Tagger(*recurrent_tagger())
    alone = tagger(SENTENCES, probabilities=True)
    together = tagger(SENTENCES, document_ids=[0, 0, 1, 2], probabilities=True)
    same = [a.probabilities == pytest.approx(b.probabilities, abs=1e-5) for a, b in zip(alone, together, strict=True)]
    assert same == [False, False, True, True]


def test_a_training_model_is_tagged_without_dropout_and_left_training():
    model, tokenizer = recurrent_tagger(dropout=0.9)
    expected = Tagger(model, tokenizer)(SENTENCES, probabilities=True)
    assert Tagger(model.train(), tokenizer)(SENTENCES, probabilities=True) == expected
    assert model.training


def test_raw_text_is_not_taken_for_a_list_of_characters():
    with pytest.raises(UserError, match="list of words"):
        Tagger(*recurrent_tagger())(["Angela Merkel"])
