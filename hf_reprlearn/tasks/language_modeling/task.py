"""The four ways of pretraining: predicting the next token, masked tokens, words from both sides, and neighbours."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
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
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.language_modeling import BIDIRECTIONAL, CAUSAL, MASKED, SKIP_THOUGHT
from hf_reprlearn.models.recurrent import RecurrentConfig
from hf_reprlearn.options import option
from hf_reprlearn.tasks.language_modeling.causal import CausalCollator, causal_blocks, stream_order
from hf_reprlearn.tasks.language_modeling.masked import MaskingCollator, masked_examples, with_mask_token
from hf_reprlearn.tasks.language_modeling.pretraining import SAVED_AS as SAVED_AS  # TODO: callers move to pretraining
from hf_reprlearn.tasks.language_modeling.pretraining import Collator, Pretraining, PretrainingArguments
from hf_reprlearn.tasks.language_modeling.sentences import (
    NeighbourCollator,
    SentenceCollator,
    neighbour_examples,
    sentence_examples,
)
from hf_reprlearn.tasks.numeric.inputs import in_groups
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tokenization import WordTokenizer

_STOCK_CAUSAL_MODELS = {*MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()} - {
    *MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES.values()
}
_BLOCKS_IN_A_STREAM = 100  # when scoring: so few blocks lack their context that it does not show in a perplexity


@dataclass(kw_only=True)
class CausalArguments(PretrainingArguments):
    """Beside the text: what a new vocabulary holds."""

    subwords: bool = option(
        "Learn subwords, as for GPT, not words. With a max_vocab_size of 259 they are bytes.", False
    )


@register_task()
class CausalLM(Pretraining):
    """Each token from those before it. A recurrent model carries its state from block to block."""

    name = CAUSAL
    class_name_endings = ("ForCausalLM", *_STOCK_CAUSAL_MODELS)
    auto_class = AutoModelForCausalLM
    arguments_class = CausalArguments
    has_stock_head = True
    model_type = "recurrent"
    subword_style = "causal"

    arguments: CausalArguments

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        is_gpt = values.get("model_type", "").endswith("gpt")
        return super().defaults(values) | {"subwords": is_gpt or bool(values.get("tokenizer_name"))}

    def config_defaults(self) -> dict[str, Any]:
        return {"bidirectional": False, "char_num_filters": 0, "tags_last_token": True}

    def subword_texts(self, dataset: Dataset) -> Iterable[str] | None:
        return iter_column(dataset, "text") if self.arguments.subwords else None

    def prepare(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        """A vocabulary of words has a separator, which here ends a line. Each word is written behind a space."""
        super().prepare(model, tokenizer)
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
        return CausalCollator(tokenizer, with_places=isinstance(config, RecurrentConfig))

    def trainer_parts(self, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel) -> dict[str, Any]:
        return super().trainer_parts(tokenizer, model) | {"in_streams": isinstance(model.config, RecurrentConfig)}

    def scoring_groups(self, examples: Dataset, config: PreTrainedConfig, most: int) -> Iterable[list[Any]]:
        if not isinstance(config, RecurrentConfig):
            return super().scoring_groups(examples, config, most)
        streams = max(min(most, len(examples) // _BLOCKS_IN_A_STREAM), 1)
        rows = map(sorted_by(examples, "place").__getitem__, stream_order(len(examples), streams))
        return in_groups(rows, streams)

    def score(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dataset: Dataset) -> dict[str, Any]:
        """Bits for each character compare vocabularies that can spell any text. A line's end is one character."""
        scores = super().score(model, tokenizer, dataset)
        if getattr(tokenizer, "is_word_level", False):
            return scores
        characters = sum(len(text) + 1 for text in iter_column(dataset, "text"))
        return scores | {"bits_per_character": scores["loss"] * scores["tokens"] / math.log(2) / characters}


@dataclass(kw_only=True)
class MaskedArguments(PretrainingArguments):
    """Beside the text: what is predicted. What is not given is as in the model's training."""

    mlm_probability: float | None = option("The share of the tokens that are to be predicted (0.15).")
    whole_word_mask: bool | None = option("Choose all the tokens of a word together.")
    next_sentence_prediction: bool | None = option("Also tell whether a second text follows the first, or is random.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mlm_probability is not None and not 0 < self.mlm_probability <= 1:
            raise UserError(f"--mlm_probability {self.mlm_probability} must be above 0 and at most 1, such as 0.15.")


@register_task()
class MaskedLM(Pretraining):
    """Some hidden tokens from all the others."""

    name = MASKED
    class_name_endings = ("ForMaskedLM", "ForPreTraining")  # the second is how BERT was saved
    auto_class = AutoModelForMaskedLM
    arguments_class = MaskedArguments
    has_stock_head = True
    model_type = "bert"
    subword_style = "masked"

    arguments: MaskedArguments

    def config_defaults(self) -> dict[str, Any]:
        return {"next_sentence_head": bool(self.arguments.next_sentence_prediction)}

    def settings(self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> dict[str, Any]:
        usual = {"mlm_probability": 0.15, "whole_word_mask": False, "next_sentence_prediction": False}
        return super().settings(tokenizer, config) | {name: self.setting(name, config, usual[name]) for name in usual}

    def subword_texts(self, dataset: Dataset) -> Iterable[str]:
        return iter_column(dataset, "text")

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
    """Each word from those before it, and apart from that from those after it. A line is a sentence."""

    name = BIDIRECTIONAL
    auto_class = AutoModelForPreTraining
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
    """The lines before and after a line."""

    name = SKIP_THOUGHT
    model_type = "recurrent"

    def examples(self, dataset: Dataset, tokenizer: WordTokenizer, config: PreTrainedConfig, seed: int) -> Dataset:
        return neighbour_examples(dataset, tokenizer, self.block_size(tokenizer, config))

    def collator(self, tokenizer: WordTokenizer, config: PreTrainedConfig, scoring: bool) -> Collator:
        return NeighbourCollator(tokenizer)
