"""Writing any field of a document given the others: the generator of Zellers et al. 2019, section 3."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from datasets import Dataset
from transformers import AutoModelForCausalLM, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.language_modeling import is_stock_causal_lm
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.field_generation.card import FieldCard
from hf_reprlearn.tasks.field_generation.collator import FieldCollator, blocks_of, field_examples
from hf_reprlearn.tasks.field_generation.data import FieldArguments, FieldReader
from hf_reprlearn.tasks.field_generation.layout import Layout, add_end_token, saved_settings
from hf_reprlearn.tasks.field_generation.pipeline import FieldPipeline
from hf_reprlearn.tasks.field_generation.scoring import score_fields
from hf_reprlearn.tasks.language_modeling.pretraining import Pretraining, stock_loss
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.text_runner import TEXT_SETTINGS
from hf_reprlearn.tasks.training_setup import FromScorer, TrainingSetup

_USUAL_BLOCK_SIZE = 256
_NUCLEUS = {"do_sample": True, "top_p": 0.94, "top_k": 0}  # left unset, top_k would be 50


@register_task()
@dataclass(frozen=True, kw_only=True)
class FieldGeneration(Task[Splits]):
    """Tunes a stock causal language model on documents whose fields come in changing orders. It stays a stock model."""

    name = "field-generation"
    auto_class = AutoModelForCausalLM
    reader_class = FieldReader
    pipeline_class = FieldPipeline
    card_class = FieldCard
    refused_keys = Pretraining.refused_keys
    needs_words = False
    min_validation_examples = 0

    arguments: FieldArguments
    earlier_settings: Mapping[str, Any] = field(default_factory=dict)  # of the generator that a run starts from

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        if not values.get("model_name_or_path"):
            raise UserError(f"{cls.name} tunes a causal language model such as GPT-2. Name one: --model_name_or_path.")
        return {}

    @classmethod
    def has_stock_head(cls, config: PreTrainedConfig) -> bool:
        return is_stock_causal_lm(config)

    @classmethod
    def check_runnable(cls, config: PreTrainedConfig, source: str) -> None:
        if not saved_settings(config):
            raise UserError(f"{source} has learnt no fields. Train it first, with the recipe grover/generator.")

    def for_model(self, saved: PreTrainedConfig) -> Self:
        return replace(self, earlier_settings=saved_settings(saved))

    def load_splits(self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN) -> Splits:
        return FieldReader.for_training(self.arguments, self.earlier_settings).load_splits(seed, datasets, seen)

    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        return FieldReader(self.arguments, saved_settings(model.config)).load_split(split, dataset)

    def config_settings(self, splits: Splits) -> dict[str, Any]:
        return {"task": self.name}  # which the name of a stock class does not show

    def sized_for(self, model: Any, tokenizer: PreTrainedTokenizerBase, splits: Splits) -> Any:
        add_end_token(model, tokenizer)
        return model

    def _block_size(self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> int:
        window = tokenizer.model_max_length
        size = self.arguments.block_size or min(saved_settings(config).get("block_size", _USUAL_BLOCK_SIZE), window)
        if size > window:
            raise UserError(f"--block_size {size} is more than the model's window of {window}. Lower it.")
        return size

    def training_setup(
        self, splits: Splits, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel, seed: int
    ) -> TrainingSetup:
        reader = FieldReader.for_training(self.arguments, saved_settings(model.config))
        layout = Layout(tokenizer, reader.names, self._block_size(tokenizer, model.config))
        truncation = bool(self.arguments.truncation)
        settings = {"fields": layout.names, "block_size": layout.block_size, "truncation": truncation}
        if renamed := {name: column for name, column in reader.fields.items() if column != name}:
            settings["columns"] = renamed
        setattr(model.config, TEXT_SETTINGS, settings)
        ends = [layout.end_id, tokenizer.eos_token_id]
        model.generation_config.update(**_NUCLEUS, eos_token_id=ends, pad_token_id=tokenizer.pad_token_id)

        def scores(dataset: Dataset) -> dict[str, float]:
            found = self.score(model, tokenizer, dataset)
            return {name: value for name, value in found.items() if isinstance(value, float)}

        return TrainingSetup(
            examples=field_examples(splits.train, layout, truncation),
            collator=FieldCollator(layout),
            validation=FromScorer(splits.validation, scores),
            loss=stock_loss,
        )

    def metric_names(self, splits: Splits) -> list[str]:
        return ["perplexity", "loss"]

    def score(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dataset: Dataset) -> dict[str, Any]:
        saved, given = saved_settings(model.config), self.arguments.truncation
        layout = Layout(tokenizer, saved["fields"], self._block_size(tokenizer, model.config))
        truncation = saved["truncation"] if given is None else given
        scores = score_fields(model, layout, blocks_of(dataset, layout, truncation))
        return scores | {"examples": len(dataset), "block_size": layout.block_size, "truncation": truncation}
