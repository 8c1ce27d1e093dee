"""Extraction: entities that may nest or overlap, and typed, directed relations between them."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from datasets import Dataset
from transformers import PreTrainedConfig, PreTrainedModel

from hf_reprlearn.data.annotated_texts import split_annotated
from hf_reprlearn.data.arrow import iter_column, iter_rows
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.placing import AnnotatedText
from hf_reprlearn.runtime.extraction.predictor import Entities, ExtractionPredictor, Text
from hf_reprlearn.runtime.extraction.spans import SETTINGS_FIELD
from hf_reprlearn.tasks.extraction.arguments import ExtractionArguments
from hf_reprlearn.tasks.extraction.card import ExtractionCard
from hf_reprlearn.tasks.extraction.collator import ExtractionCollator
from hf_reprlearn.tasks.extraction.data import ExtractionReader
from hf_reprlearn.tasks.extraction.examples import DataStatistics, fitting_examples
from hf_reprlearn.tasks.extraction.head import NARROWEST, TASK, AutoModelForExtraction, ExtractionMixin
from hf_reprlearn.tasks.extraction.pipeline import ExtractionPipeline
from hf_reprlearn.tasks.extraction.rows import as_annotated
from hf_reprlearn.tasks.extraction.scoring import ExtractionScorer, score_results
from hf_reprlearn.tasks.extraction.settings import THRESHOLDS, above_thresholds, best_threshold, settings_from_data
from hf_reprlearn.tasks.head_settings import TaskWithHeadSettings
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.training_setup import FromScorer, TrainingSetup
from hf_reprlearn.tasks.word_features import features_of
from hf_reprlearn.text.messages import abridged
from hf_reprlearn.text.splitting import Splitting

logger = logging.getLogger(__name__)

_DECODING = ("overlap", "threshold", "relation_threshold")
_ENTITY_SCORES = ("f1", "precision", "recall")
_RELATION_SCORES = ("strict_relation_f1", "relation_f1", "relation_macro_f1")


@register_task(aliases=["extraction", "span-extraction", "relation-extraction"])
class Extraction(TaskWithHeadSettings):
    """Find typed entities in text, which may be nested, and typed relations between them."""

    name = TASK
    class_name_endings = ("ForExtraction",)
    auto_class = AutoModelForExtraction
    arguments_class = ExtractionArguments
    reader_class = ExtractionReader
    pipeline_class = ExtractionPipeline
    card_class = ExtractionCard
    head_class = ExtractionMixin
    scoring_settings = (*_DECODING, "given_entities")

    arguments: ExtractionArguments

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """A step has about equally many words, whether its sentences are short or long."""
        return {"max_tokens_per_batch": None if values.get("per_device_train_batch_size") else 400}

    def keys_from_config(self, config: PreTrainedConfig) -> dict[str, Any]:
        """Record only the head's sizes. Its limits and thresholds follow from the data, and may not suit other data."""
        saved = super().keys_from_config(config)
        return {key: saved[key] for key in ExtractionMixin.shaping_settings if key in saved}

    def texts(self, dataset: Dataset) -> Iterable[Any]:
        splitting = self.arguments.fit(Splitting(), _annotated(dataset))
        return (words for each in _annotated(dataset) for words, _ in split_annotated(each, splitting).sentences)

    def labels(self, splits: Splits) -> list[str]:
        if not (types := _types_in(splits.train, "entities")):
            raise UserError(f"No text of {splits.sources['train']} has an entity. Check --label_column_name.")
        return types

    def relations(self, splits: Splits) -> list[str]:
        """Name the relations to learn."""
        names = _types_in(splits.train, "relations") if self.arguments.learn_relations else []
        if self.arguments.given_entities and not names:
            raise UserError(f"{splits.sources['train']} has no relation, so --given_entities leaves nothing to learn.")
        return names

    def config_settings(self, splits: Splits) -> dict[str, Any]:
        kind = {"relations": self.relations(splits), "given_entities": bool(self.arguments.given_entities)}
        if not kind["given_entities"] and _are_marked_pairs(splits.train):
            logger.warning("Every text has two entities. If only those are annotated, pass --given_entities true.")
        return {SETTINGS_FIELD: NARROWEST | self.given_settings | kind}

    def sized_for(self, model: Any, tokenizer: Any, splits: Splits) -> Any:
        """A saved model gains the relations that it lacks."""
        known, wanted = model.settings.relations, self.relations(splits)
        if known and not self.arguments.learn_relations:
            raise UserError("The saved model has relations. For a new head without them, add --grow false.")
        if new := [name for name in wanted if name not in known]:
            logger.info("The relations gain %s.", abridged(new, 20))
            model.add_relations(new)
        if lacking := [name for name in known if name not in wanted]:
            advice = "To keep that, add examples of it. For a new head without it, pass --grow false."
            logger.warning("The data has no %s, which the model will unlearn. %s", abridged(lacking, 20), advice)
        return model

    def training_setup(self, splits: Splits, tokenizer: Any, model: Any, seed: int) -> TrainingSetup:
        splitting = self.arguments.fit_for_model(tokenizer.splitting, self._training_texts(splits))
        self.arguments.save_splitting(tokenizer, splitting)
        examples = fitting_examples(self._training_texts(splits), self._data_splitting(tokenizer), tokenizer)
        model.update_settings(**settings_from_data(DataStatistics(examples), model, self.given_settings))

        def validate(dataset: Dataset) -> dict[str, float]:
            gold, settings = list(_annotated(dataset)), model.settings
            found = self._predict(model, tokenizer, gold)
            scores = score_results(
                gold, found, entities=not settings.given_entities, relations=bool(settings.relations)
            )
            return {name: scores[name] for name in (*_ENTITY_SCORES, *_RELATION_SCORES) if name in scores}

        return TrainingSetup(
            examples=examples,
            collator=ExtractionCollator(tokenizer, model.config.labels, model.settings.relations),
            validation=FromScorer(splits.validation, validate),
            calibrate=lambda: self._choose_thresholds(model, tokenizer, list(_annotated(splits.validation))),
        )

    def _training_texts(self, splits: Splits) -> Iterator[AnnotatedText]:
        texts = _annotated(splits.train)
        return texts if self.arguments.learn_relations else (each._replace(relations=()) for each in texts)

    def metric_names(self, splits: Splits) -> list[str]:
        if self.arguments.given_entities:
            return list(reversed(_RELATION_SCORES))
        return [*(_RELATION_SCORES if self.relations(splits) else ()), *_ENTITY_SCORES]

    def score(self, model: PreTrainedModel, tokenizer: Any, dataset: Dataset) -> dict[str, Any]:
        """A model that finds entities and relations is also scored with `given_entities`."""
        gold, parts = list(_annotated(dataset)), self._parts_to_score(model, dataset)
        scores = score_results(gold, self._predict(model, tokenizer, gold), **parts)
        if parts["entities"] and parts["relations"]:
            found = self._predict(model, tokenizer, gold, given_entities=True)
            scores["given_entities"] = score_results(gold, found, entities=False, relations=True)
        return scores | {"texts": len(gold)}

    def scorer(self, model: PreTrainedModel, dataset: Dataset) -> ExtractionScorer:
        return ExtractionScorer(dataset, None, self._predict, **self._parts_to_score(model, dataset))

    def _parts_to_score(self, model: Any, dataset: Dataset) -> dict[str, bool]:
        """Say whether `entities` and `relations` are scored. Data without any relation is not annotated for them."""
        settings = getattr(model.config, SETTINGS_FIELD)
        entities = not (settings.get("given_entities") or self.arguments.given_entities)
        has_relations = not entities or any(iter_column(dataset, "relations"))
        return {"entities": entities, "relations": bool(settings.get("relations")) and has_relations}

    def _choose_thresholds(self, model: Any, tokenizer: Any, gold: Sequence[AnnotatedText]) -> None:
        """Set each threshold that the user has not given, from one prediction at the lowest of `THRESHOLDS`."""
        settings, given = model.settings, self.given_settings
        names = ["threshold"] * (not settings.given_entities) + ["relation_threshold"] * bool(settings.relations)
        lowest = {name: min(THRESHOLDS) for name in names if name not in given}
        results = self._predict(model, tokenizer, gold, **lowest) if lowest else []
        for name in lowest:
            best = best_threshold(gold, results, of_relations=name != "threshold")
            results = [above_thresholds(each, best, 0) for each in results]
            model.update_settings(**{name: best})

    def _predict(self, model: Any, tokenizer: Any, gold: Iterable[AnnotatedText], **changes: Any) -> list[Entities]:
        """Predict as the pipeline does. Words and sentences are the data's, if it gives them."""
        predictor, splitting = ExtractionPredictor(), self._data_splitting(tokenizer)
        predictor.features = features_of(model, tokenizer, SETTINGS_FIELD)
        chosen = {key: value for key, value in self.given_settings.items() if key in self.scoring_settings}
        if not predictor.features.settings["relations"]:
            chosen.pop("relation_threshold", None)
        parameters = predictor.parameters(**chosen | changes)
        if parameters.given_entities or predictor.features.settings["given_entities"]:
            texts = (Text(split_annotated(each, splitting), each.spans) for each in gold)
        else:
            texts = (Text(split_annotated(each._replace(spans=[]), splitting)) for each in gold)
        return list(predictor.run(texts, parameters))

    def _data_splitting(self, tokenizer: Any) -> Splitting:
        """Return the tokenizer's rules, with what the data keys say of this data."""
        return self.arguments.fit(tokenizer.splitting, ())


def _annotated(dataset: Dataset) -> Iterator[AnnotatedText]:
    return map(as_annotated, iter_rows(dataset))


def _are_marked_pairs(dataset: Dataset) -> bool:
    are_pairs = all(len(entities) == 2 for entities in iter_column(dataset, "entities"))
    return are_pairs and len(_types_in(dataset, "entities")) == 1 and any(iter_column(dataset, "relations"))


def _types_in(dataset: Dataset, column: str) -> list[str]:
    return sorted({each["type"] for row in iter_column(dataset, column) for each in row})
