"""The four ways of pretraining: predicting the next token, masked tokens, words from both sides, and neighbours."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from datasets import Dataset
from tokenizers import Regex, decoders
from transformers import (
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForPreTraining,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
)

from hf_reprlearn.data.arrow import iter_column, sorted_by
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.language_modeling import (
    BIDIRECTIONAL,
    CAUSAL,
    MASKED,
    SKIP_THOUGHT,
    is_stock_causal_lm,
    is_stock_masked_lm,
)
from hf_reprlearn.options import option
from hf_reprlearn.runtime.texts import in_groups
from hf_reprlearn.tasks.base import Vocabulary
from hf_reprlearn.tasks.language_modeling.card import BidirectionalCard, CausalCard, MaskedCard, SkipThoughtCard
from hf_reprlearn.tasks.language_modeling.carried_state import InStreams
from hf_reprlearn.tasks.language_modeling.causal import CausalCollator, causal_blocks, stream_order
from hf_reprlearn.tasks.language_modeling.masked import MaskingCollator, masked_examples, with_mask_token
from hf_reprlearn.tasks.language_modeling.pipeline import GenerationPipeline, MaskPipeline
from hf_reprlearn.tasks.language_modeling.pretraining import Pretraining, PretrainingArguments
from hf_reprlearn.tasks.language_modeling.sentences import (
    NeighbourCollator,
    SentenceCollator,
    neighbour_examples,
    sentence_examples,
)
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.training_setup import (
    Collator,
    TrainingSetup,
)
from hf_reprlearn.tokenization import WordTokenizer

_STOCK_CAUSAL_MODELS = {*MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()} - {
    *MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES.values()
}
_BLOCKS_IN_A_STREAM = 100  # when scoring: so few blocks lack their context that it does not show in a perplexity


@dataclass(kw_only=True)
class CausalArguments(PretrainingArguments):
    """The keys of pretraining, and the kind of a new vocabulary."""

    subwords: bool = option(
        "Learn subwords, as for GPT, not words. With a max_vocab_size of 259 they are bytes.", False
    )


def _carries_state(config: PreTrainedConfig) -> bool:
    return getattr(getattr(config, "model_class", None), "carries_state", False)


@register_task()
class CausalLM(Pretraining):
    """Predicts each token from those before it. A recurrent model carries its state from block to block."""

    name = CAUSAL
    class_name_endings = ("ForCausalLM", *_STOCK_CAUSAL_MODELS)
    auto_class = AutoModelForCausalLM
    arguments_class = CausalArguments
    pipeline_class = GenerationPipeline
    card_class = CausalCard
    refused_keys = {key: reason for key, reason in Pretraining.refused_keys.items() if key != "word_vectors"}
    model_type = "recurrent"

    arguments: CausalArguments

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        is_gpt = values.get("model_type", "").endswith("gpt")
        return super().defaults(values) | {"subwords": is_gpt or bool(values.get("tokenizer_name"))}

    @classmethod
    def has_stock_head(cls, config: PreTrainedConfig) -> bool:
        return is_stock_causal_lm(config)

    @property
    def vocabulary(self) -> Vocabulary:
        return super().vocabulary._replace(subwords="causal" if self.arguments.subwords else None)

    def record_settings(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        """Also let a tokenizer of words generate: its separator ends a line, and it decodes words with spaces."""
        super().record_settings(model, tokenizer)
        if getattr(tokenizer, "is_word_level", False):
            tokenizer.eos_token = tokenizer.bos_token = tokenizer.sep_token
            tokenizer.backend_tokenizer.decoder = decoders.Replace(Regex(r"\A"), " ")
            for config in (model.config, model.generation_config):
                config.bos_token_id = config.eos_token_id = tokenizer.sep_token_id
        elif isinstance(tokenizer, WordTokenizer):
            raise UserError(
                "This tokenizer splits text into words, and cannot write it back. Use a stock one, or --subwords."
            )

    def examples(
        self, dataset: Dataset, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig, seed: int
    ) -> Dataset:
        return causal_blocks(dataset, tokenizer, self.block_size(tokenizer, config))

    def collator(self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig, scoring: bool) -> Collator:
        return CausalCollator(tokenizer, with_places=_carries_state(config))

    def training_setup(
        self, splits: Splits, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel, seed: int
    ) -> TrainingSetup:
        setup = super().training_setup(splits, tokenizer, model, seed)
        return replace(setup, batching=InStreams()) if _carries_state(model.config) else setup

    def scoring_groups(self, examples: Dataset, model: PreTrainedModel, most: int) -> Iterable[list[Any]]:
        if not _carries_state(model.config):
            return super().scoring_groups(examples, model, most)
        streams = max(min(most, len(examples) // _BLOCKS_IN_A_STREAM), 1)
        rows = map(sorted_by(examples, "place").__getitem__, stream_order(len(examples), streams))
        return in_groups(rows, streams)

    def score(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dataset: Dataset) -> dict[str, Any]:
        """With subwords, add bits per character, which compare across vocabularies. A line's end counts as one."""
        scores = super().score(model, tokenizer, dataset)
        if getattr(tokenizer, "is_word_level", False):
            return scores
        characters = sum(len(text) + 1 for text in iter_column(dataset, "text"))
        return scores | {"bits_per_character": scores["loss"] * scores["tokens"] / math.log(2) / characters}


@dataclass(kw_only=True)
class MaskedArguments(PretrainingArguments):
    """The keys of pretraining, and of masking. A key that is not given keeps its value from the model's training."""

    mlm_probability: float | None = option("The share of the tokens that are to be predicted (0.15).")
    whole_word_mask: bool | None = option("Choose all the tokens of a word together.")
    next_sentence_prediction: bool | None = option("Also tell whether a second text follows the first, or is random.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mlm_probability is not None and not 0 < self.mlm_probability <= 1:
            raise UserError(f"--mlm_probability {self.mlm_probability} must be above 0 and at most 1, such as 0.15.")


@register_task()
class MaskedLM(Pretraining):
    """Predicts masked tokens from all the others."""

    name = MASKED
    class_name_endings = ("ForMaskedLM", "ForPreTraining")  # the second is how BERT was saved
    auto_class = AutoModelForMaskedLM
    arguments_class = MaskedArguments
    pipeline_class = MaskPipeline
    card_class = MaskedCard
    model_type = "bert"

    arguments: MaskedArguments

    @classmethod
    def has_stock_head(cls, config: PreTrainedConfig) -> bool:
        return is_stock_masked_lm(config)

    @property
    def vocabulary(self) -> Vocabulary:
        return super().vocabulary._replace(subwords="masked")

    def new_model(self, model_class: Any, tokenizer: Any, splits: Splits, settings: dict[str, Any]) -> PreTrainedModel:
        settings = {"next_sentence_head": bool(self.arguments.next_sentence_prediction)} | settings
        return super().new_model(model_class, tokenizer, splits, settings)

    def settings(self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> dict[str, Any]:
        usual = {"mlm_probability": 0.15, "whole_word_mask": False, "next_sentence_prediction": False}
        return super().settings(tokenizer, config) | {name: self.setting(name, config, usual[name]) for name in usual}

    def examples(
        self, dataset: Dataset, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig, seed: int
    ) -> Dataset:
        how = self.settings(tokenizer, config)
        if how["next_sentence_prediction"] and not getattr(config, "next_sentence_head", False):
            raise UserError(
                "This model has no head for --next_sentence_prediction. Leave that out. A stock BERT keeps its own "
                "through `reprlearn convert MODEL --model_type bert`."
            )
        return masked_examples(
            dataset, with_mask_token(tokenizer), how["block_size"], how["next_sentence_prediction"], seed
        )

    def collator(self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig, scoring: bool) -> Collator:
        how, generator = self.settings(tokenizer, config), torch.Generator().manual_seed(0) if scoring else None
        share, whole_words, as_pairs = how["mlm_probability"], how["whole_word_mask"], how["next_sentence_prediction"]
        return MaskingCollator(tokenizer, share, whole_words, as_pairs, generator)


@register_task()
class BidirectionalLM(Pretraining):
    """Predicts each word from its left and, separately, from its right context. A line is a sentence."""

    name = BIDIRECTIONAL
    auto_class = AutoModelForPreTraining
    card_class = BidirectionalCard
    model_type = "elmo"
    needs_words = True

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        if values.get("tokenizer_name"):
            raise UserError(f"{cls.name} learns a vocabulary of whole words, so leave --tokenizer_name out.")
        return super().defaults(values)

    def examples(self, dataset: Dataset, tokenizer: WordTokenizer, config: PreTrainedConfig, seed: int) -> Dataset:
        return sentence_examples(dataset, tokenizer, self.block_size(tokenizer, config))

    def collator(self, tokenizer: WordTokenizer, config: PreTrainedConfig, scoring: bool) -> Collator:
        return SentenceCollator(tokenizer)


@register_task()
class SkipThought(BidirectionalLM):
    """Predicts the lines before and after each line."""

    name = SKIP_THOUGHT
    card_class = SkipThoughtCard
    model_type = "recurrent"

    def examples(self, dataset: Dataset, tokenizer: WordTokenizer, config: PreTrainedConfig, seed: int) -> Dataset:
        return neighbour_examples(dataset, tokenizer, self.block_size(tokenizer, config))

    def collator(self, tokenizer: WordTokenizer, config: PreTrainedConfig, scoring: bool) -> Collator:
        return NeighbourCollator(tokenizer)
