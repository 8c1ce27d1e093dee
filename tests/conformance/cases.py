"""The cases of the conformance suite: every registered class, in each tiny variant of its architecture.

A new architecture adds a line to `VARIANTS`, and a new head a line to `HEADS`. Until it does, the suite fails to load.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForMultipleChoice,
    AutoModelForPreTraining,
    AutoModelForQuestionAnswering,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
)

from hf_reprlearn import (
    BidafConfig,
    BowConfig,
    CbowConfig,
    ClassificationCollator,
    CompositeConfig,
    DanConfig,
    ElmoConfig,
    ElmoForPreTraining,
    FastTextConfig,
    GloveConfig,
    PackedBertConfig,
    PackedGptConfig,
    RecurrentConfig,
    Seq2SeqConfig,
    SkipGramConfig,
    StaticVectorsConfig,
    TaggingCollator,
    TransformerConfig,
    TranslationCollator,
    WordTokenizer,
    train_subword_tokenizer,
)
from hf_reprlearn.data.documents.sentences import NeighbourCollator, SentenceCollator
from hf_reprlearn.modeling.contextual import Source
from hf_reprlearn.modeling.registry import ARCHITECTURES
from hf_reprlearn.text.ngrams import NgramRule
from tests.support import DEVICES, LABELS, ROWS, SENTENCES, STOCK_ENCODERS, stock_config, stock_tokenizer


def recurrent(config_class=RecurrentConfig, **shape):
    tokenizer = WordTokenizer.train(SENTENCES, characters=shape.get("char_num_filters") != 0)
    small = {"embedding_size": 8, "char_num_filters": 4, "hidden_size": 16}
    no_noise = {"dropout": 0, "word_dropout": 0, "rare_word_dropout": 0}
    return config_class.for_tokenizer(tokenizer, **(small | no_noise | shape)), tokenizer


def contextual(config_class, source, **shape):
    """The frozen model is random, like the rest."""
    config, tokenizer = recurrent(config_class, contextual_dropout=0, **shape)
    frozen, other = source()
    tokenizer.add_pieces(other)
    ends = [[other.cls_token_id], [other.sep_token_id]] if isinstance(frozen, CompositeConfig) else [[], []]
    config.contextual_source = Source(json.loads(frozen.to_json_string(False)), [0, 1], *ends, window=32)._asdict()
    return config, tokenizer


def elmo():
    tokenizer = WordTokenizer.train(SENTENCES)
    cnn = {"char_embedding_size": 4, "char_kernel_sizes": [1, 3], "char_filter_counts": [4, 8], "num_highway_layers": 1}
    return ElmoConfig.for_tokenizer(tokenizer, hidden_size=16, intermediate_size=12, dropout=0, **cnn), tokenizer


def composite(kind):
    tokenizer = WordTokenizer.from_hub(stock_tokenizer(kind))
    settings = CompositeConfig.pair_settings(tokenizer) | {"classifier_dropout": 0}
    return CompositeConfig(encoder_config=stock_config(kind, len(tokenizer)), **settings), tokenizer


def bag(config_class, **shape):
    tokenizer = WordTokenizer.train(SENTENCES, characters=False)
    return config_class.for_tokenizer(tokenizer, **shape), tokenizer


def vectors(config_class, rule=None, **shape):
    """The vocabulary leaves out a sentence, so that some words are unknown."""
    tokenizer = WordTokenizer.train(SENTENCES[:3], characters=False, ngrams=rule)
    return config_class.for_tokenizer(tokenizer, embedding_size=8, **shape), tokenizer


def subwords(config_class, for_words=True, style="translation", **shape):
    """A translator has a stock tokenizer, which the other heads take as a `WordTokenizer`."""
    tokenizer = train_subword_tokenizer(map(" ".join, SENTENCES), vocab_size=300, min_count=1, style=style)
    tokenizer = WordTokenizer.from_hub(tokenizer) if for_words else tokenizer
    return config_class.for_tokenizer(tokenizer, dropout=0, hidden_size=16, **shape), tokenizer


transformer = partial(subwords, TransformerConfig, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16)
packed = transformer.keywords | {"num_learned_positions": 64, "attention_dropout": 0, "classifier_dropout": 0}
bert = partial(subwords, PackedBertConfig, style="masked", **packed)
gpt = partial(subwords, PackedGptConfig, style="causal", **packed)
seq2seq = partial(subwords, Seq2SeqConfig, embedding_size=24)

RULE = NgramRule(2, 3, 50)
CLASSES = ["long", "odd", "short"]

# Each builds a config without dropout, and its tokenizer.
VARIANTS = {
    RecurrentConfig.model_type: {
        "bilstm": partial(recurrent, char_kernel_sizes=[2, 3]),
        "deep-bigru": partial(recurrent, cell="gru", num_hidden_layers=2),
        "elman-on-words": partial(recurrent, cell="rnn", bidirectional=False, char_num_filters=0),
        "lstm-on-words": partial(recurrent, bidirectional=False, char_num_filters=0),
        "on-bert": partial(contextual, RecurrentConfig, partial(composite, "bert"), contextual_output=True),
    },
    ElmoConfig.model_type: {"elmo": elmo},
    PackedBertConfig.model_type: {
        "packed-bert": partial(bert, next_sentence_head=True),
        "longformer": partial(bert, attention_type="window", attention_window=2),
    },
    PackedGptConfig.model_type: {
        "gpt": gpt,
        "performer": partial(gpt, attention_type="performer", num_random_features=12, tie_word_embeddings=False),
    },
    BidafConfig.model_type: {
        "bidaf-with-options": partial(recurrent, BidafConfig, exact_match_feature=True, self_attention=True),
        "bidaf-on-words": partial(recurrent, BidafConfig, char_num_filters=0, num_modeling_layers=1),
        "bidaf-on-elmo": partial(contextual, BidafConfig, elmo, num_modeling_layers=1, contextual_output=True),
    },
    CompositeConfig.model_type: {kind: partial(composite, kind) for kind in STOCK_ENCODERS},
    BowConfig.model_type: {"bow": partial(bag, BowConfig, num_buckets=50, id2label=dict(enumerate(CLASSES)))},
    DanConfig.model_type: {
        "dan": partial(
            bag, DanConfig, embedding_size=8, word_dropout=0, rare_word_dropout=0, classifier_hidden_sizes=[8]
        )
    },
    TransformerConfig.model_type: {
        "transformer": partial(transformer, num_decoder_layers=2),
        "pre-norm": partial(
            transformer,
            num_decoder_layers=1,
            norm_first=True,
            positions="learned",
            num_learned_positions=64,
            tie_word_embeddings=False,
        ),
    },
    Seq2SeqConfig.model_type: {
        "luong": seq2seq,
        "bahdanau": partial(seq2seq, attention_score="additive", cell="gru"),
        "sutskever": partial(seq2seq, attention_score="none", bidirectional=False, reverse_source=True),
    },
    StaticVectorsConfig.model_type: {
        "static-with-ngrams": partial(vectors, StaticVectorsConfig, RULE, num_ngram_rows=RULE.num_buckets),
        "static": partial(vectors, StaticVectorsConfig),
    },
    CbowConfig.model_type: {"cbow": partial(vectors, CbowConfig)},
    SkipGramConfig.model_type: {"skipgram": partial(vectors, SkipGramConfig)},
    FastTextConfig.model_type: {"fasttext": partial(vectors, FastTextConfig, RULE)},
    GloveConfig.model_type: {"glove": partial(vectors, GloveConfig)},
}


def encoder_batch(tokenizer, rows):
    return tokenizer([row["tokens"] for row in rows], is_split_into_words=True, padding=True, return_tensors="pt").data


def tagging_batch(tokenizer, rows):
    return TaggingCollator(tokenizer, LABELS)(rows)


def text_batch(tokenizer, rows, is_pair=False):
    examples = [
        {"text": " ".join(words), "label": CLASSES[len(words) % 3]}
        | ({"text_pair": " ".join(words[-2:])} if is_pair else {})
        for words in (row["tokens"] for row in rows)
    ]
    return ClassificationCollator(tokenizer, CLASSES)(examples)


def choice_batch(tokenizer, rows):
    """The right choice is the text's first word."""
    examples = [
        {
            "text": " ".join(words[:3]),
            "choices": ["met Ada", words[0]][:: 1 if len(words) < 4 else -1],
            "label": int(len(words) < 4),
        }
        for words in (row["tokens"] for row in rows)
    ]
    return ClassificationCollator(tokenizer, [], "multiple_choice")(examples)


def span_batch(tokenizer, rows):
    """The answer runs from the passage's first token to its last, but a passage of one word has none."""
    passages = [row["tokens"][:5] for row in rows]
    batch = tokenizer(
        [words[-2:] for words in passages], passages, is_split_into_words=True, padding=True, return_tensors="pt"
    )
    places = [[at for at, side in enumerate(batch.sequence_ids(row)) if side == 1] for row in range(len(rows))]
    spans = torch.tensor(
        [[at[0], at[-1]] if len(words) > 1 else [0, 0] for at, words in zip(places, passages, strict=True)]
    )
    return batch.data | {"start_positions": spans[:, 0], "end_positions": spans[:, 1]}


def translation_batch(tokenizer, rows):
    pairs = [{"source": " ".join(row["tokens"]), "target": " ".join(row["tokens"][:2])} for row in rows]
    return TranslationCollator(tokenizer)(pairs)


def causal_batch(tokenizer, rows):
    """The start token says nothing of which row follows, so the first word is not predicted."""
    batch = encoder_batch(tokenizer, rows)
    return batch | {"labels": batch["input_ids"].masked_fill(batch["word_ids"] < 1, -100)}


def masked_batch(tokenizer, rows):
    batch = encoder_batch(tokenizer, rows)
    ids, hidden = batch["input_ids"], batch["word_ids"] == 1
    return batch | {
        "input_ids": ids.masked_fill(hidden, tokenizer.mask_token_id),
        "labels": ids.masked_fill(~hidden, -100),
        "is_random_next": torch.tensor([len(row["tokens"]) % 2 for row in rows]),
    }


def sentence_batch(tokenizer, rows):
    """Likewise the words at both ends."""
    batch = SentenceCollator(tokenizer)(rows)
    batch["labels"][:, 0] = -100
    batch["labels"][range(len(rows)), batch["attention_mask"].sum(1) - 1] = -100
    return batch


def neighbour_batch(tokenizer, rows):
    sentences = [row | {"previous": (row["tokens"] * 2)[:2], "next": row["tokens"][-1:]} for row in rows]
    return NeighbourCollator(tokenizer)(sentences)


def word2vec_batch(tokenizer, rows):
    """The draws follow from the ids, so that they do not depend on the batch."""
    batch = encoder_batch(tokenizer, rows)
    ids = batch["input_ids"]
    draws = {"window_sizes": 1 + ids % 2, "negative_ids": 3 + (ids[..., None] * torch.tensor([3, 7])) % 11}
    return batch | draws | {"labels": ids.masked_fill(batch["attention_mask"] == 0, -100)}


def glove_batch(tokenizer, rows):
    batch = encoder_batch(tokenizer, rows)
    ids = batch["input_ids"]
    return batch | {
        "context_ids": 3 + ids * 3 % 11,
        "labels": (2.0 + ids).masked_fill(batch["attention_mask"] == 0, -100),
    }


# The models that have a loss and no head, and how rows become a batch for it.
OBJECTIVES = dict.fromkeys([CbowConfig, SkipGramConfig, FastTextConfig], word2vec_batch) | {GloveConfig: glove_batch}

_TAGS = {"id2label": dict(enumerate(LABELS)), "label2id": {label: index for index, label in enumerate(LABELS)}}
_CLASSES = {"id2label": dict(enumerate(CLASSES)), "label2id": {label: index for index, label in enumerate(CLASSES)}}

# For each Auto class: how rows become a batch, the outputs that padding must not change, and the config's settings.
HEADS = {
    AutoModel: (encoder_batch, ["last_hidden_state"], {"encoder": {}}),
    AutoModelForTokenClassification: (
        tagging_batch,
        ["logits", "emissions", "tags"],
        {head: _TAGS | {"head": head} for head in ("crf", "softmax")},
    ),
    AutoModelForSequenceClassification: (
        text_batch,
        ["logits"],
        {
            "pooled": _CLASSES | {"pooling": "attention"},
            "siamese": _CLASSES | {"is_pair": True},
            "esim": _CLASSES | {"is_pair": True, "head": "esim"},
        },
    ),
    AutoModelForMultipleChoice: (choice_batch, ["logits"], {"choices": {"classifier_hidden_sizes": [16]}}),
    AutoModelForQuestionAnswering: (span_batch, ["start_logits", "end_logits"], {"span": {}}),
    AutoModelForSeq2SeqLM: (translation_batch, ["logits"], {"translation": {}}),
    AutoModelForCausalLM: (causal_batch, ["logits"], {"causal": {}}),
    AutoModelForMaskedLM: (masked_batch, ["logits"], {"masked": {}}),
    AutoModelForPreTraining: (neighbour_batch, ["logits"], {"pretraining": {}}),
}

# Heads for whole texts see an encoder only through its vectors, and through how its tokenizer joins a pair.
_LEFT_OUT = {
    "pooled": {"elman-on-words", "distilbert", "roberta", "deep-bigru"},
    "siamese": {"elman-on-words", "deep-bigru"},
    "esim": {"elman-on-words", "deep-bigru", "distilbert", "roberta", "bow", "dan"},
    "span": {"elman-on-words", "deep-bigru", "distilbert"},
    "choices": {"elman-on-words", "deep-bigru", "distilbert", "roberta"},
    "causal": {"elman-on-words", "deep-bigru", "bilstm"},
    "pretraining": {"elman-on-words", "bilstm"},
}
# These encoders are tried under each class once, and their options under one.
_ONLY = {
    "transformer": {"encoder", "crf", "siamese", "choices", "span", "translation"},
    "luong": {"softmax", "pooled", "choices", "span", "translation"},
    "sutskever": {"encoder", "translation"},
    "pre-norm": {"translation"},
    "bahdanau": {"translation"},
    "lstm-on-words": {"causal"},
    "on-bert": {"softmax"},
    "bidaf-on-elmo": {"span"},
    "elmo": {"encoder", "softmax", "pooled", "choices", "span", "pretraining"},
    "packed-bert": {"softmax", "pooled", "choices", "span", "masked"},
    "longformer": {"encoder"},
    "gpt": {"softmax", "pooled", "choices", "span", "causal"},
    "performer": {"encoder", "causal"},
}


@dataclass
class Case:
    name: str
    auto_class: type
    model_class: type
    variant: Callable
    settings: dict
    device: str

    rows = ROWS

    def __post_init__(self):
        self.collate, self.outputs, _ = HEADS[self.auto_class]
        self.collate = OBJECTIVES.get(self.model_class.config_class, self.collate)
        self.collate = sentence_batch if self.model_class is ElmoForPreTraining else self.collate
        self.is_per_token = self.collate not in (text_batch, choice_batch, neighbour_batch)
        self.targets = {"logits": "labels"}
        if self.collate is span_batch:
            self.targets = {"start_logits": "start_positions", "end_logits": "end_positions"}
        self.is_pair = self.collate in (choice_batch, span_batch) or self.settings.get("is_pair", False)
        self.translates = self.auto_class is AutoModelForSeq2SeqLM
        self.labels_another_text = self.translates or self.collate is neighbour_batch
        if self.translates:
            self.variant = partial(self.variant, for_words=False)
        if self.collate is text_batch:
            self.collate = partial(text_batch, is_pair=self.is_pair)

    def build(self):
        """Return a new model and its tokenizer."""
        torch.manual_seed(0)
        config, tokenizer = self.variant()
        if type(config) in OBJECTIVES:
            model = self.model_class.for_tokenizer(
                tokenizer, range(len(tokenizer)), embedding_size=config.embedding_size
            )
            return model.to(self.device), tokenizer
        config.update(self.settings)
        return self.auto_class.from_config(config).to(self.device), tokenizer

    def batch(self, tokenizer, rows=ROWS):
        return {name: values.to(self.device) for name, values in self.collate(tokenizer, rows).items()}


CASES = [
    Case(f"{variant_name}-{head_name}-{device}", auto_class, model_class, variant, settings, device)
    for model_type, architecture in ARCHITECTURES.items()
    for variant_name, variant in VARIANTS[model_type].items()
    for auto_class, model_class in architecture.models.items()
    for head_name, settings in HEADS[auto_class][2].items()
    for device in DEVICES
    if variant_name not in _LEFT_OUT.get(head_name, ()) and head_name in _ONLY.get(variant_name, [head_name])
]
WITH_HEADS = [case for case in CASES if case.auto_class is not AutoModel]
WITH_OBJECTIVES = [case for case in CASES if case.model_class.config_class in OBJECTIVES]
WITH_LOSS = WITH_HEADS + WITH_OBJECTIVES
