import itertools
import json

import pytest
import torch
from transformers import AutoModel, AutoModelForTokenClassification, AutoTokenizer, BertConfig, BertModel

from hf_reprlearn import (
    CompositeConfig,
    CompositeForTokenClassification,
    RecurrentConfig,
    Tagger,
    TaggingCollator,
    UserError,
    WordTokenizer,
)
from hf_reprlearn.metrics.tagging import score_tags
from tests.support import LABELS, ROWS, SENTENCES, STOCK_ENCODERS, recurrent_tagger, scramble

HUB_ENCODERS = ["google-bert/bert-base-cased", "distilbert/distilbert-base-uncased", "FacebookAI/roberta-base"]


def composite(source):
    return CompositeForTokenClassification.from_encoder_pretrained(source, LABELS), WordTokenizer.from_hub(source)


def assert_holds_the_stock_encoder(source):
    model, tokenizer = composite(source)
    batch = TaggingCollator(tokenizer, LABELS)(ROWS)
    real = batch["attention_mask"].bool()
    with torch.no_grad():
        expected = AutoModel.from_pretrained(source)(batch["input_ids"], attention_mask=batch["attention_mask"])
        output = model(**batch, output_hidden_states=True)
    torch.testing.assert_close(output.hidden_states[-1][real], expected.last_hidden_state[real], rtol=1e-4, atol=1e-4)
    assert output.loss.isfinite()
    assert [len(tagged.tags) for tagged in Tagger(model, tokenizer)(SENTENCES)] == list(map(len, SENTENCES))


@pytest.mark.parametrize("kind", STOCK_ENCODERS)
def test_a_composite_holds_the_stock_encoder(stock_folders, kind):
    assert_holds_the_stock_encoder(stock_folders[kind])


@pytest.mark.parametrize("name", HUB_ENCODERS)
def test_a_composite_holds_a_real_hub_encoder(hub, name):
    assert_holds_the_stock_encoder(name)


def test_wrapping_a_live_config_leaves_the_stock_model_alone(stock_folders):
    stock = AutoModel.from_pretrained(stock_folders["bert"])
    CompositeConfig(encoder_config=stock.config)
    ids = torch.tensor([[2, 7, 3, 9, 9]])
    masked = stock(ids, attention_mask=torch.tensor([[1, 1, 1, 0, 0]])).last_hidden_state[:, :3]
    torch.testing.assert_close(masked, stock(ids[:, :3]).last_hidden_state)
    assert type(AutoModel.from_config(BertConfig(num_hidden_layers=0, vocab_size=2))) is BertModel


def test_the_loss_is_the_likelihood_of_the_words_by_enumeration(stock_folders):
    model, tokenizer = composite(stock_folders["bert"])
    batch = TaggingCollator(tokenizer, LABELS)([{"tokens": SENTENCES[3], "tags": ["B-LOC", "?", "B-PER"]}])
    output, crf = scramble(model)(**batch), model.tagger.crf
    emissions = output.emissions[batch["labels"] != -100]
    scores = {
        (a, b, c): crf.start_transitions[a]
        + emissions[[0, 1, 2], [a, b, c]].sum()
        + crf.transitions[[a, b], [b, c]].sum()
        + crf.end_transitions[c]
        for a, b, c in itertools.product(range(5), repeat=3)
    }
    gold = torch.stack([scores[1, b, 3] for b in range(5)]).logsumexp(0)
    torch.testing.assert_close(output.loss, (torch.stack(list(scores.values())).logsumexp(0) - gold) / 3)


def test_the_argmax_of_the_logits_is_the_viterbi_path_with_or_without_labels(stock_folders):
    model, tokenizer = composite(stock_folders["roberta"])
    batch = TaggingCollator(tokenizer, LABELS)(ROWS)
    words, crf = batch["labels"] != -100, scramble(model).tagger.crf
    disagreements = 0
    for seed in range(20):
        torch.manual_seed(seed)
        torch.nn.init.normal_(crf.transitions, std=2)
        output = model(**{name: values for name, values in batch.items() if name != "labels"})
        path = crf.decode(output.emissions, words)
        assert torch.equal(output.tags, path)
        assert torch.equal(model(**batch).tags, path)
        assert torch.equal(output.logits.argmax(-1)[words], path[words])
        disagreements += (crf.marginals(output.emissions, words).argmax(-1)[words] != path[words]).sum()
    assert disagreements, "the marginals alone would have passed"


def test_a_random_crf_is_well_formed_where_its_emissions_are_not():
    def ill_formed(head):
        model, tokenizer = recurrent_tagger(head=head)
        model.tagger.classifier.bias.data[LABELS.index("I-PER")] += 5
        tags = [tagged.tags for tagged in Tagger(model, tokenizer)(SENTENCES)]
        return score_tags(tags, [row["tags"] for row in ROWS])["ill_formed"]

    assert ill_formed("crf") == 0 < ill_formed("softmax")


def test_a_saved_model_and_tokenizer_tag_raw_text(trained):
    model, tokenizer = (
        AutoModelForTokenClassification.from_pretrained(trained[0]),
        AutoTokenizer.from_pretrained(trained[0]),
    )
    logits = model(**tokenizer("Angela Merkel visited Lisbon.", return_tensors="pt")).logits
    assert [model.config.id2label[index] for index in logits[0].argmax(-1).tolist()] == ROWS[0]["tags"]


def test_missing_characters_are_explained():
    with pytest.raises(UserError, match="needs `char_ids`"):
        recurrent_tagger()[0](torch.tensor([[3, 4]]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden_size": 7}, "try 8"),
        ({"cell": "lsmt"}, "choose from"),
        ({"dropout": 1.5}, "not a probability"),
        ({"char_kernel_sizes": []}, "widths of 1 or more"),
        ({"num_hidden_layers": "2"}, "expected int"),
    ],
)
def test_a_bad_config_is_explained(settings, message):
    with pytest.raises(Exception, match=message):
        RecurrentConfig(**settings)


@pytest.mark.parametrize(
    ("settings", "saved"),
    [
        ({}, set()),
        ({"contextual_dropout": 0.2, "bigram_dropout": 0.1}, {"contextual_dropout", "bigram_dropout"}),
        ({"bigram_embedding_size": 4}, {"bigram_embedding_size", "num_bigram_buckets", "bigram_dropout"}),
    ],
)
def test_the_defaults_of_a_part_that_is_turned_off_are_not_saved(settings, saved, tmp_path):
    config = RecurrentConfig(**settings)
    config.save_pretrained(tmp_path)
    keys = json.loads((tmp_path / "config.json").read_text())
    assert {key for key in keys if "bigram" in key or "contextual" in key} == saved
    assert RecurrentConfig.from_pretrained(tmp_path).to_dict() | {"auto_map": None} == config.to_dict() | {
        "auto_map": None
    }
