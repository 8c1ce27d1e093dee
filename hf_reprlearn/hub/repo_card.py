"""A model's own card, made valid for the Hub and fitted to a repo, or passed on to a copy of the model."""

import json
import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from huggingface_hub.repocard import REGEX_YAML_BLOCK
from transformers import PreTrainedConfig

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import read_lines
from hf_reprlearn.hub.metadata import faults, known_language, known_license, languages_among
from hf_reprlearn.hub.model_card import INSTALL, LOCATION, NOT_RECORDED, card_metadata, short_card, with_header
from hf_reprlearn.hub.model_index import data_settings
from hf_reprlearn.metrics.records import SCORES, scored_sets
from hf_reprlearn.modeling.private_api import optional_file
from hf_reprlearn.options import as_list
from hf_reprlearn.storage.contents import CARD, RECIPE, has_other_weights
from hf_reprlearn.tasks.loading import loading

logger = logging.getLogger(__name__)

_EARLIER_INSTALL = "Install the `hf_reprlearn` package first."


class Card(NamedTuple):
    """A card's metadata as it is written, keys that `huggingface_hub` does not know included, and its Markdown."""

    metadata: dict[str, Any]
    text: str

    @classmethod
    def parse(cls, content: str, name: object) -> "Card":
        """Split a card into its metadata and its text. `name` names the card in error messages."""
        found = REGEX_YAML_BLOCK.search(content)
        try:
            metadata = (yaml.safe_load(found[2]) if found else None) or {}
        except yaml.YAMLError as error:
            raise UserError(f"{name} is not a model card: {' '.join(str(error).split())[:300]}") from error
        if not isinstance(metadata, dict):
            raise UserError(f"{name} is not a model card: its metadata must be keys with values.")
        if False in (languages := as_list(metadata.get("language"))):  # how PyYAML reads Norwegian's "no"
            metadata["language"] = ["no" if code is False else code for code in languages]
        return cls(metadata, content[found.end() :] if found else content)

    def is_of_another_model(self, short: "Card") -> bool:
        """Whether the stock `Trainer` wrote this card, or it is a short card for another kind of model than `short`."""
        if "generated_from_trainer" in as_list(self.metadata.get("tags")):
            return True
        same_task = self.metadata.get("pipeline_tag") == short.metadata.get("pipeline_tag")
        return NOT_RECORDED in self.text and not (same_task and short.text.partition(NOT_RECORDED)[0] in self.text)

    def with_license(self, license: str | None) -> "Card":
        if license is None or license == self.metadata.get("license"):
            return self
        others = {key: value for key, value in self.metadata.items() if key not in ("license_name", "license_link")}
        return Card(others | {"license": license}, self.text)

    def for_repo(self, repo_id: str) -> bytes:
        """Return the file, with an example that loads from this repo. A model is not its own base model."""
        metadata = {key: value for key, value in self.metadata.items() if (key, value) != ("base_model", repo_id)}
        text = self.text.replace(LOCATION, f"MODEL = {json.dumps(repo_id)}").replace(_EARLIER_INSTALL, INSTALL)
        return with_header(metadata, text).encode()


def read_card(folder: Path, config: PreTrainedConfig, results: dict[str, Any] | None, license: str | None) -> Card:
    """Read a folder's card, and refuse it unless the Hub would accept it. A model without one gets a short one.

    Args:
        folder: The model's folder.
        config: The model's config.
        results: The record of its run, if it has one.
        license: The licence to name in place of the card's own.
    """
    path = folder / CARD
    content = "".join(f"{line}\n" for _, line in read_lines(path)) if path.is_file() else str(short_card(config))
    card = Card.parse(content, path).with_license(license)
    if results and "provenance" not in results and "hf_reprlearn" in as_list(card.metadata.get("tags")):
        recipe = yaml.safe_load((folder / RECIPE).read_bytes()) if (folder / RECIPE).is_file() else results["overrides"]
        card = Card(_repaired(card.metadata, config, results, recipe), card.text)
    if found := list(faults(card.metadata)):
        raise UserError(f"The Hub would refuse {path}: {'; '.join(dict.fromkeys(found))}. Correct its metadata.")
    return card


def card_for_copy(source: str, revision: str | None, command: str) -> str | None:
    """Return the card of a folder or a Hub id, if it has one, for a copy that `reprlearn COMMAND` has changed.

    The copy keeps the licence and the text. A note says whose scores those are, and the metadata claims none.
    """
    with loading(source, "The card of "):
        path = optional_file(source, CARD, revision=revision)
    if path is None or has_other_weights(Path(source)):
        return None
    card = Card({}, Path(path).read_text(encoding="utf-8-sig", errors="replace"))
    with suppress(UserError):  # faulty metadata stays in the text, and must not stop the copy
        card = Card.parse(card.text, path)
    note = f"\n> This copy was changed by `reprlearn {command}`. The scores and all else below are the original's.\n"
    metadata = {key: value for key, value in card.metadata.items() if key != "model-index"}
    return with_header(metadata, card.text if note in card.text else f"{note}\n{card.text.lstrip()}")


def _repaired(
    metadata: dict[str, Any], config: PreTrainedConfig, results: dict[str, Any], recipe: dict[str, Any]
) -> dict[str, Any]:
    """Correct what release 0.1 generated, whose records have no "provenance". What the user has edited is kept."""
    fresh = card_metadata(config, results | {"data_settings": data_settings(recipe)})
    metadata, data = dict(metadata), results["data"]
    for key, generated in (("base_model", results["base_model"]), ("datasets", [data.get("hub_id")])):
        if metadata.get(key) == generated:
            metadata[key] = fresh.get(key)
    if (language := metadata.get("language")) and language == recipe.get("language"):
        if (code := known_language(language)) is None:
            logger.warning("The card's language %r is not an ISO 639 code, so it is left out.", language)
        metadata["language"] = code
    elif language == data.get("language"):
        metadata["language"] = languages_among(language)
    if (license := metadata.get("license")) and license == recipe.get("license"):
        metadata["license"] = known_license(license) or "other"
        if known_license(license) is None:
            metadata["license_name"] = re.sub(r"[^a-z0-9.]+", "-", license.lower()).strip("-") or None
    with suppress(KeyError, TypeError, AttributeError):  # it was removed, or is malformed, which `faults` reports
        added = _without_generated(metadata, results)
        for model in fresh.get("model-index", ()):  # the Hub and its client expect one entry for one model
            added = [model | {"results": model["results"] + [result for own in added for result in own["results"]]}]
        metadata["model-index"] = added or None
    return {key: value for key, value in metadata.items() if value is not None}


def _without_generated(metadata: dict[str, Any], results: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the `model-index` of the results that the user has added, whose scores are not in the run's record."""
    recorded = {
        (split, name, str(round(scores[name], 4)))
        for split, _, scores in scored_sets(results)
        for name in SCORES
        if scores.get(name) is not None
    }

    def is_added(result: dict[str, Any]) -> bool:
        split = result["dataset"].get("split")
        return any((split, metric["type"], str(metric["value"])) not in recorded for metric in result["metrics"])

    models = (model | {"results": list(filter(is_added, model["results"]))} for model in metadata["model-index"])
    return [model for model in models if model["results"]]
