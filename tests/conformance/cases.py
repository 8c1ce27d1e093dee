"""The cases of the conformance suite: every registered class, in each tiny variant of its architecture.

A new architecture adds a line to `VARIANTS`, and a new head a line to `HEADS`. Until it does, the suite fails to load.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import transformers
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForImageClassification,
    AutoModelForMaskedLM,
    AutoModelForMultipleChoice,
    AutoModelForPreTraining,
    AutoModelForQuestionAnswering,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
)

from hf_reprlearn import (
    AutoModelForCoreference,
    AutoModelForDependencyParsing,
    AutoModelForExtraction,
    AutoModelForMultiTask,
    AutoModelForSemanticRoles,
    BidafConfig,
    BowConfig,
    CbowConfig,
    CnnConfig,
    CnnForPreTraining,
    CnnModel,
    CompositeConfig,
    DanConfig,
    ElmoConfig,
    ElmoForPreTraining,
    FastTextConfig,
    FeatureCrfConfig,
    GloveConfig,
    MlpConfig,
    MlpForAutoencoding,
    MlpForClassification,
    MlpModel,
    PackedBertConfig,
    PackedGptConfig,
    RecurrentConfig,
    RecursiveConfig,
    RecursiveForSequenceClassification,
    RecursiveModel,
    Seq2SeqConfig,
    SkipGramConfig,
    StaticVectorsConfig,
    TransformerConfig,
    WordTokenizer,
    train_subword_tokenizer,
)
from hf_reprlearn.modeling.autoencoding import AutoencodingMixin
from hf_reprlearn.modeling.contextual import Source
from hf_reprlearn.modeling.registry import ARCHITECTURES
from hf_reprlearn.text.ngrams import NgramRule
from tests.conformance.batches import (
    CLASSES,
    CODE_SIZE,
    ENTITY_TYPES,
    FEATURES,
    RELATIONS,
    ROLES,
    SPAN_WIDTH,
    TASK_HEADS,
    autoencoding_batch,
    causal_batch,
    choice_batch,
    coreference_batch,
    encoder_batch,
    extraction_batch,
    feature_autoencoding_batch,
    feature_batch,
    feature_class_batch,
    glove_batch,
    image_batch,
    image_class_batch,
    masked_batch,
    multi_task_batch,
    neighbour_batch,
    parsing_batch,
    roles_batch,
    sentence_batch,
    span_batch,
    tagging_batch,
    text_batch,
    translation_batch,
    tree_batch,
    tree_encoder_batch,
    word2vec_batch,
)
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


def features():
    return FeatureCrfConfig(), WordTokenizer.train(SENTENCES, characters=False)


def elmo():
    tokenizer = WordTokenizer.train(SENTENCES)
    cnn = {"char_embedding_size": 4, "char_kernel_sizes": [1, 3], "char_filter_counts": [4, 8], "num_highway_layers": 1}
    return ElmoConfig.for_tokenizer(tokenizer, hidden_size=16, intermediate_size=12, dropout=0, **cnn), tokenizer


def composite(kind, **shape):
    tokenizer = WordTokenizer.from_hub(stock_tokenizer(kind))
    settings = CompositeConfig.pair_settings(tokenizer) | {"classifier_dropout": 0} | shape
    return CompositeConfig(encoder_config=stock_config(kind, len(tokenizer)), **settings), tokenizer


def bag(config_class, **shape):
    tokenizer = WordTokenizer.train(SENTENCES, characters=False)
    return config_class.for_tokenizer(tokenizer, **shape), tokenizer


def recursive(composition):
    small = {"embedding_size": 8, "hidden_size": 16, "bracket_hidden_size": 16, "num_bracket_layers": 1}
    no_noise = {"dropout": 0, "bracket_dropout": 0, "word_dropout": 0, "rare_word_dropout": 0}
    return bag(RecursiveConfig, composition=composition, **small, **no_noise)


def vectors(config_class, rule=None, **shape):
    """The vocabulary leaves out a sentence, so that some words are unknown."""
    tokenizer = WordTokenizer.train(SENTENCES[:3], characters=False, ngrams=rule)
    return config_class.for_tokenizer(tokenizer, embedding_size=8, **shape), tokenizer


def subwords(config_class, for_words=True, style="translation", **shape):
    """A translator has a stock tokenizer, which the other heads take as a `WordTokenizer`."""
    tokenizer = train_subword_tokenizer(map(" ".join, SENTENCES), vocab_size=300, min_count=1, style=style)
    tokenizer = WordTokenizer.from_hub(tokenizer) if for_words else tokenizer
    return config_class.for_tokenizer(tokenizer, dropout=0, hidden_size=16, **shape), tokenizer


class NoTokenizer:
    """Stands in for the tokenizer of a model that reads numbers or images."""

    def save_pretrained(self, folder):
        pass

    push_to_hub = save_pretrained


def mlp(**shape):
    return MlpConfig(num_features=FEATURES, **{"hidden_sizes": [16], "latent_size": CODE_SIZE} | shape), NoTokenizer()


def cnn():
    return CnnConfig(image_size=16, hidden_sizes=[8, 16]), NoTokenizer()


GAUSSIAN = {"latent_type": "gaussian", "latent_size": CODE_SIZE}
CATEGORICAL = {"latent_type": "categorical", "latent_size": 2, "num_latent_classes": CODE_SIZE // 2}
REFINED = {"inference": "semi_amortized", "num_inference_steps": 2, "inference_learning_rate": 0.1}

transformer = partial(subwords, TransformerConfig, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16)
packed = transformer.keywords | {"num_learned_positions": 64, "attention_dropout": 0, "classifier_dropout": 0}
bert = partial(subwords, PackedBertConfig, style="masked", **packed)
gpt = partial(subwords, PackedGptConfig, style="causal", **packed)
seq2seq = partial(subwords, Seq2SeqConfig, embedding_size=24)

RULE = NgramRule(2, 3, 50)

# Each builds a config without dropout, and its tokenizer.
VARIANTS = {
    RecurrentConfig.model_type: {
        "bilstm": partial(recurrent, char_kernel_sizes=[2, 3]),
        "deep-bigru": partial(recurrent, cell="gru", num_hidden_layers=2),
        "elman-on-words": partial(recurrent, cell="rnn", bidirectional=False, char_num_filters=0),
        "lstm-on-words": partial(recurrent, bidirectional=False, char_num_filters=0),
        "on-bert": partial(contextual, RecurrentConfig, partial(composite, "bert"), contextual_output=True),
        "bigrams": partial(recurrent, bigram_embedding_size=4, num_bigram_buckets=50, bigram_dropout=0),
        "projected": partial(recurrent, input_projection_size=12),
    },
    FeatureCrfConfig.model_type: {"features": features},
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
        "bidaf-san": partial(recurrent, BidafConfig, num_modeling_layers=1, head="san", answer_step_dropout=0),
    },
    CompositeConfig.model_type: {
        **{kind: partial(composite, kind) for kind in STOCK_ENCODERS},
        "tied-bert": partial(composite, "bert", tied_decoder=True),
    },
    BowConfig.model_type: {
        "bow": partial(bag, BowConfig, num_buckets=50, id2label=dict(enumerate(CLASSES))),
        "sparse-bow": partial(bag, BowConfig, num_full_rows=1, max_full_weights=12),
    },
    DanConfig.model_type: {
        "dan": partial(
            bag, DanConfig, embedding_size=8, word_dropout=0, rare_word_dropout=0, classifier_hidden_sizes=[8]
        ),
        "unit-mean": partial(bag, DanConfig, embedding_size=8, word_dropout=0, rare_word_dropout=0, unit_mean=True),
    },
    RecursiveConfig.model_type: {
        "tree-lstm": partial(recursive, "lstm"),
        "child-sum": partial(recursive, "child_sum"),
        "rntn": partial(recursive, "tensor"),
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
        "categorical-transformer": partial(transformer, num_decoder_layers=1, tie_word_embeddings=False, **CATEGORICAL),
    },
    Seq2SeqConfig.model_type: {
        "luong": seq2seq,
        "bahdanau": partial(seq2seq, attention_score="additive", cell="gru"),
        "sutskever": partial(seq2seq, attention_score="none", bidirectional=False, reverse_source=True),
        "bowman": partial(seq2seq, **GAUSSIAN, **REFINED),
    },
    MlpConfig.model_type: {
        "mlp": partial(mlp, hidden_sizes=[16, 12], hidden_act="tanh"),
        "mlp-vae": partial(mlp, l2_penalty=0.01, free_bits=0.1, **GAUSSIAN),
        "mlp-em": partial(
            mlp, gradient_estimator="score_function", **GAUSSIAN, **REFINED | {"inference": "per_example"}
        ),
    },
    CnnConfig.model_type: {"cnn": cnn},
    StaticVectorsConfig.model_type: {
        "static-with-ngrams": partial(vectors, StaticVectorsConfig, RULE, num_ngram_rows=RULE.num_buckets),
        "static": partial(vectors, StaticVectorsConfig),
    },
    CbowConfig.model_type: {"cbow": partial(vectors, CbowConfig)},
    SkipGramConfig.model_type: {"skipgram": partial(vectors, SkipGramConfig)},
    FastTextConfig.model_type: {"fasttext": partial(vectors, FastTextConfig, RULE)},
    GloveConfig.model_type: {"glove": partial(vectors, GloveConfig)},
}


# The models that have a loss and no head, and how rows become a batch for it.
OBJECTIVES = dict.fromkeys([CbowConfig, SkipGramConfig, FastTextConfig], word2vec_batch) | {GloveConfig: glove_batch}

_TAGS = {"id2label": dict(enumerate(LABELS)), "label2id": {label: index for index, label in enumerate(LABELS)}}
_CLASSES = {"id2label": dict(enumerate(CLASSES)), "label2id": {label: index for index, label in enumerate(CLASSES)}}
_ROLE_SETTINGS = {"role_hidden_size": 16, "num_role_layers": 2, "role_dropout": 0, "role_pair_size": 4}
_PARSER_SETTINGS = {"arc_size": 8, "relation_size": 4, "parser_dropout": 0, "tags": LABELS}
_EXTRACTION_SETTINGS = {"span_size": 16, "relation_size": 4, "max_span_width": SPAN_WIDTH, "relations": ["has"]}
_SPAN_SETTINGS = {"max_span_width": SPAN_WIDTH, "span_size": 16, "scorer_size": 16, "max_antecedents": 4}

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
            "bcn": _CLASSES | {"head": "bcn", "integration_size": 8, "classifier_hidden_sizes": [16]},
        },
    ),
    AutoModelForMultipleChoice: (choice_batch, ["logits"], {"choices": {"classifier_hidden_sizes": [16]}}),
    AutoModelForQuestionAnswering: (span_batch, ["start_logits", "end_logits"], {"span": {}}),
    AutoModelForSeq2SeqLM: (translation_batch, ["logits"], {"translation": {}}),
    AutoModelForCausalLM: (causal_batch, ["logits"], {"causal": {}}),
    AutoModelForMaskedLM: (masked_batch, ["logits"], {"masked": {}}),
    AutoModelForPreTraining: (neighbour_batch, ["logits"], {"pretraining": {}}),
    AutoModelForMultiTask: (multi_task_batch, ["logits.names", "tags.names"], {"tasks": {"task_heads": TASK_HEADS}}),
    AutoModelForSemanticRoles: (
        roles_batch,
        ["logits"],
        {"roles": {"id2label": dict(enumerate(ROLES)), "role_settings": _ROLE_SETTINGS}},
    ),
    AutoModelForDependencyParsing: (
        parsing_batch,
        ["logits", "tag_logits"],
        {"parser": {"id2label": dict(enumerate(RELATIONS)), "parser_settings": _PARSER_SETTINGS}},
    ),
    AutoModelForExtraction: (
        extraction_batch,
        ["logits"],
        {"entities": {"id2label": dict(enumerate(ENTITY_TYPES)), "extraction_settings": _EXTRACTION_SETTINGS}},
    ),
    AutoModelForImageClassification: (image_class_batch, ["logits"], {"images": _CLASSES}),
    AutoModelForCoreference: (coreference_batch, ["logits"], {"coref": {"coreference_settings": _SPAN_SETTINGS}}),
}

# The classes whose Auto class has other heads too.
OWN_HEADS = {
    RecursiveModel: (tree_encoder_batch, ["last_hidden_state"], {"encoder": {}}),
    RecursiveForSequenceClassification: (tree_batch, ["logits"], {"trees": _CLASSES}),
    CnnModel: (image_batch, ["last_hidden_state", "pooler_output"], {"encoder": {}}),
    CnnForPreTraining: (
        image_class_batch,
        ["logits"],
        {head: {"head": head} for head in CnnForPreTraining.head_choices},
    ),
    MlpModel: (feature_batch, ["last_hidden_state"], {"encoder": {}}),
    MlpForClassification: (
        feature_class_batch,
        ["logits"],
        {head: _CLASSES | {"head": head} for head in ("softmax", "one_vs_all")},
    ),
    MlpForAutoencoding: (feature_autoencoding_batch, ["reconstruction", "codes"], {"autoencoding": {}}),
}


def head_of(auto_class, model_class):
    is_autoencoder = issubclass(model_class, AutoencodingMixin)
    usual = (autoencoding_batch, ["codes", "reconstruction_loss"], {"autoencoding": {}})
    return OWN_HEADS.get(model_class, usual if is_autoencoder else HEADS[auto_class])


_STRUCTURED = {"tasks", "roles", "coref", "parser", "entities"}
# Heads for whole texts see an encoder only through its vectors, and through how its tokenizer joins a pair.
_LEFT_OUT = {
    "pooled": {"elman-on-words", "distilbert", "roberta", "deep-bigru"},
    "siamese": {"elman-on-words", "deep-bigru"},
    "esim": {"elman-on-words", "deep-bigru", "distilbert", "roberta", "bow", "dan"},
    "bcn": {"elman-on-words", "deep-bigru", "distilbert", "roberta", "bow", "dan", "bilstm"},
    "span": {"elman-on-words", "deep-bigru", "distilbert"},
    "choices": {"elman-on-words", "deep-bigru", "distilbert", "roberta"},
    "causal": {"elman-on-words", "deep-bigru", "bilstm"},
    "pretraining": {"elman-on-words", "bilstm"},
    "autoencoding": {"distilbert", "roberta"},
    **dict.fromkeys(_STRUCTURED, ("elman-on-words", "deep-bigru", "distilbert", "roberta")),
}
# These encoders are tried under each class once, and their options under one.
_ONLY = {
    "transformer": {"encoder", "crf", "siamese", "choices", "span", "translation", "autoencoding", *_STRUCTURED},
    "luong": {"softmax", "pooled", "choices", "span", "translation", "autoencoding", *_STRUCTURED},
    "bigrams": {"softmax"},
    "projected": {"bcn"},
    **dict.fromkeys(("child-sum", "rntn"), ("trees",)),
    "unit-mean": {"encoder", "siamese"},
    "sparse-bow": {"pooled", "siamese", "choices"},
    "features": {"encoder", "crf"},
    **dict.fromkeys(("categorical-transformer", "bowman", "tied-bert", "mlp-vae", "mlp-em"), ("autoencoding",)),
    "sutskever": {"encoder", "translation"},
    "pre-norm": {"translation"},
    "bahdanau": {"translation"},
    "lstm-on-words": {"causal"},
    "on-bert": {"softmax"},
    "bidaf-on-elmo": {"span"},
    "bidaf-san": {"span"},
    "elmo": {"encoder", "softmax", "pooled", "choices", "span", "pretraining", *_STRUCTURED},
    "packed-bert": {"softmax", "pooled", "choices", "span", "masked", *_STRUCTURED},
    "longformer": {"encoder"},
    "gpt": {"softmax", "pooled", "choices", "span", "causal", *_STRUCTURED},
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
        self.collate, self.outputs, _ = head_of(self.auto_class, self.model_class)
        self.reads_images = self.model_class.config_class is CnnConfig
        self.reads_text = self.model_class.config_class not in (MlpConfig, CnnConfig)
        self.autoencodes = issubclass(self.model_class, AutoencodingMixin)
        self.collate = OBJECTIVES.get(self.model_class.config_class, self.collate)
        self.collate = sentence_batch if self.model_class is ElmoForPreTraining else self.collate
        self.is_per_token = self.collate not in (text_batch, choice_batch, neighbour_batch, autoencoding_batch)
        self.is_per_token &= self.collate is not tree_batch
        self.targets = {"logits": "labels"}
        if self.collate is span_batch:
            self.targets = {"start_logits": "start_positions", "end_logits": "end_positions"}
        self.has_stock_auto_class = hasattr(transformers, self.auto_class.__name__)
        self.is_pair = self.collate in (choice_batch, span_batch) or self.settings.get("is_pair", False)
        self.translates = self.auto_class is AutoModelForSeq2SeqLM
        self.labels_another_text = self.translates or self.collate in (neighbour_batch, autoencoding_batch)
        if self.model_class is CnnForPreTraining:
            self.collate = partial(self.collate, pretext=self.settings["head"])
            self.is_pair = self.settings["head"] == "relative_position"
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
        if type(config) is FeatureCrfConfig:
            model = self.model_class.for_corpus(tokenizer, ROWS, LABELS, l2_penalty=1e-4)
            return model.to(self.device), tokenizer
        config.update(self.settings)
        model = self.auto_class.from_config(config)
        if getattr(config, "num_full_rows", None):
            model = model.with_features([self.collate(tokenizer, ROWS)])
        if type(config) is MlpConfig:
            model.fit_scaling(feature_batch(tokenizer, ROWS)["features"])
        return model.to(self.device), tokenizer

    def load_tokenizer(self, source):
        return AutoTokenizer.from_pretrained(source) if self.reads_text else NoTokenizer()

    @property
    def is_variational(self):
        return self.autoencodes and self.variant()[0].is_variational

    def batch(self, tokenizer, rows=ROWS):
        return {name: values.to(self.device) for name, values in self.collate(tokenizer, rows).items()}


CASES = [
    Case(f"{variant_name}-{head_name}-{device}", auto_class, model_class, variant, settings, device)
    for model_type, architecture in ARCHITECTURES.items()
    for variant_name, variant in VARIANTS[model_type].items()
    for auto_class, model_class in architecture.models.items()
    for head_name, settings in head_of(auto_class, model_class)[2].items()
    for device in DEVICES
    if variant_name not in _LEFT_OUT.get(head_name, ()) and head_name in _ONLY.get(variant_name, [head_name])
]
WITH_HEADS = [case for case in CASES if case.auto_class is not AutoModel]
WITH_OBJECTIVES = [case for case in CASES if case.model_class.config_class in OBJECTIVES]
VARIATIONAL = [case for case in CASES if case.is_variational]
WITH_LOSS = WITH_HEADS + WITH_OBJECTIVES
