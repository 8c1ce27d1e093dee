"""transformers' guide to token classification, with a stock tokenizer and so without `word_ids`."""

import pytest
import torch
from datasets import Dataset
from transformers import (
    AutoModel,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
    XLMRobertaTokenizer,
    pipeline,
)

import hf_reprlearn
from hf_reprlearn import CompositeForTokenClassification, WordTokenizer
from hf_reprlearn.nn import CRF
from hf_reprlearn.nn.tagging import TaggingHead
from tests.support import LABELS, ROWS, SENTENCES, scramble, stock_config

KINDS = ["wordpiece", "bytes", "bytes without spaces", "sentencepiece"]
ENTITIES = [("LOC", "U.S."), ("PER", "Zoë Okafor"), ("LOC", "New York")]


@pytest.fixture(scope="module")
def sources(stock_folders, tmp_path_factory):
    """For each kind of vocabulary, a checkpoint and its tokenizer."""
    letters = sorted({letter for words in SENTENCES for word in words for letter in word} | {"▁"})
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁The", "▁vis", "ited", "▁O", *letters, "<mask>"]
    folder, unigram = tmp_path_factory.mktemp("unigram"), XLMRobertaTokenizer(vocab=[(each, -1.0) for each in pieces])
    unigram.save_pretrained(folder)
    AutoModel.from_config(stock_config("roberta", len(unigram))).save_pretrained(folder)
    folders = [stock_folders["bert"], stock_folders["roberta"], stock_folders["roberta"], folder]
    options = [{}, {"add_prefix_space": True}, {"add_prefix_space": False}, {}]
    return {
        kind: (folder, AutoTokenizer.from_pretrained(folder, **each))
        for kind, folder, each in zip(KINDS, folders, options, strict=True)
    }


def examples(tokenizer, label_all_tokens=False):
    rows = []
    for row in ROWS:
        encoded = tokenizer(row["tokens"], is_split_into_words=True)
        words, labels = encoded.word_ids(), []
        for before, word in zip([None, *words], words, strict=False):
            tag = None if word is None else row["tags"][word]
            if tag and word == before:
                tag = tag.replace("B-", "I-") if label_all_tokens else None
            labels.append(LABELS.index(tag) if tag else -100)
        rows.append({**encoded, "labels": labels})
    return rows


@pytest.mark.parametrize(("kind", "has_kinds"), [*((kind, True) for kind in KINDS), ("wordpiece", False)])
def test_predictions_do_not_depend_on_the_labels(kind, has_kinds, sources):
    source, tokenizer = sources[kind]
    options = {} if has_kinds else {"piece_kinds": None}
    model = scramble(CompositeForTokenClassification.from_encoder_pretrained(source, LABELS, **options))
    batch = DataCollatorForTokenClassification(tokenizer)(examples(tokenizer))
    labelled, _ = model(**batch), batch.pop("labels")
    torch.testing.assert_close(labelled.to_tuple()[1:], model(**batch).to_tuple(), rtol=0, atol=0)


@pytest.mark.parametrize("kind", ["wordpiece", "bytes", "sentencepiece"])
@pytest.mark.parametrize("reads_last", [False, True])
def test_the_words_are_those_that_our_tokenizer_marks(kind, reads_last, sources):
    source, tokenizer = sources[kind]
    model = CompositeForTokenClassification.from_encoder_pretrained(source, LABELS, tags_last_token=reads_last)
    model, texts = scramble(model), [SENTENCES[0], SENTENCES[1], SENTENCES[3]]
    ours, stock = (
        model(**each(texts, is_split_into_words=True, padding=True, return_tensors="pt"))
        for each in (WordTokenizer.from_hub(source), tokenizer)
    )
    torch.testing.assert_close(dict(stock), dict(ours))
    raw = model(**tokenizer("Ada.Paris met", return_tensors="pt")).tags
    assert (raw >= 0).sum() == 4


@pytest.mark.parametrize(
    ("kind", "options", "label_all_tokens"),
    [
        ("wordpiece", {}, False),
        ("wordpiece", {}, True),
        ("wordpiece", {"piece_kinds": None}, False),
        ("bytes", {}, False),
        ("bytes", {"tags_last_token": True}, False),
        ("sentencepiece", {}, False),
    ],
)
def test_the_guide_is_right_from_training_to_the_stock_pipeline(kind, options, label_all_tokens, sources, tmp_path):
    source, tokenizer = sources[kind]
    torch.manual_seed(0)
    model = CompositeForTokenClassification.from_pretrained(
        source, id2label=dict(enumerate(LABELS)), classifier_dropout=0, **options
    )
    rows = Dataset.from_list(examples(tokenizer, label_all_tokens))
    arguments = TrainingArguments(tmp_path, max_steps=50, learning_rate=0.03, save_strategy="no", disable_tqdm=True)
    trainer = Trainer(model, arguments, DataCollatorForTokenClassification(tokenizer), rows, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()
    scored, alone = trainer.predict(rows), trainer.predict(rows.remove_columns("labels"))
    best, is_labelled = scored.predictions.argmax(-1), scored.label_ids != -100
    assert (best == alone.predictions.argmax(-1)).all()
    assert (best == scored.label_ids)[is_labelled].all()
    text = " ".join(SENTENCES[2])
    found = pipeline("token-classification", str(tmp_path), aggregation_strategy="simple", device="cpu")(text)
    assert [(each["entity_group"], text[each["start"] : each["end"]].strip()) for each in found] == ENTITIES
    assert [(each["entity_group"], each["word"]) for each in hf_reprlearn.pipeline(model=tmp_path)(text)] == ENTITIES


def test_the_later_pieces_of_a_word_get_tags_that_its_scheme_allows():
    labels = ["O", "B-X", "I-X", "E-X", "S-X"]
    tags = torch.tensor([[-100, 1, -100, 3, -100, 4, -100, -100, -100, -1, -100], [-100] * 11])
    apart = (torch.arange(11) == 7).expand(2, -1)
    completed = TaggingHead(2, labels).complete(tags, torch.ones_like(apart), apart)
    assert completed.tolist() == [[-1, 1, 2, 3, 0, 4, 4, -1, -1, -1, -1], [-100] * 11]


def test_marginals_are_computed_only_for_a_caller_who_reads_them(sources, tmp_path, monkeypatch):
    source, tokenizer = sources["wordpiece"]
    model = scramble(CompositeForTokenClassification.from_encoder_pretrained(source, LABELS))
    collator, rows = DataCollatorForTokenClassification(tokenizer), examples(tokenizer)
    batch, calls, marginals = collator(rows), [], CRF.marginals
    monkeypatch.setattr(CRF, "marginals", lambda *inputs: calls.append(1) or marginals(*inputs))
    Trainer(model, TrainingArguments(tmp_path, use_cpu=True), collator).evaluate(rows)
    cheap = model(**batch, output_marginals=False)
    assert not calls
    full = model(**batch)
    assert calls
    assert torch.equal(cheap.logits.argmax(-1), full.logits.argmax(-1))

    chain, trained = full.tags >= 0, model.train()(**batch)
    expected = model.tagger.crf.log_marginals(trained.emissions, chain, constrained=False)
    torch.testing.assert_close(trained.logits[chain], expected[chain])
    assert trained.logits.grad_fn and torch.autograd.grad(trained.logits.sum(), model.tagger.crf.transitions)[0].any()
    assert (plain := model(**batch, num_items_in_batch=9)).logits is plain.emissions
