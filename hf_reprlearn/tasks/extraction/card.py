"""What a model card says of a model of entities and relations."""

from typing import Any

from hf_reprlearn.runtime.extraction.spans import SETTINGS_FIELD
from hf_reprlearn.tasks.card import OTHER_TEXT, TaskCard
from hf_reprlearn.text.markdown import code, table

_MEASURES = ("precision", "recall", "f1")
_OVERLAPS = {
    "flat": "never overlap",
    "nested": "may lie inside each other, but never cross",
    "any": "may overlap in any way",
}


class ExtractionCard(TaskCard):
    pipeline_tag = "token-classification"

    @property
    def _settings(self) -> dict[str, Any]:
        return getattr(self.config, SETTINGS_FIELD, None) or {}

    def usage(self) -> str:
        """The config of a model that has not been trained may lack any of the settings."""
        if not self._settings.get("given_entities"):
            return super().usage()
        if len(self.config.labels) == 1:
            return self.pipeline_usage('print(model("The <e1>storm</e1> caused a <e2>flood</e2>."))')
        *_, head, tail = next(iter(self._settings.get("relation_types", ())), self.config.labels)
        return self.pipeline_usage(
            "entities = [\n"
            f'    {{"start": 0, "end": 13, "entity_group": {head!a}}},\n'
            f'    {{"start": 22, "end": 28, "entity_group": {tail!a}}},\n'
            "]\n"
            'print(model({"text": "Angela Merkel visited Lisbon.", "entities": entities}))'
        )

    def summary(self) -> list[str]:
        settings, types = self._settings, f"Entity types: {', '.join(map(code, self.config.labels))}."
        if settings["given_entities"]:
            purpose = "It finds the relations between entities that it is given."
        else:
            relations = ", and the relations between them" if settings["relations"] else ""
            purpose = f"It finds entities, which {_OVERLAPS[settings['overlap']]}{relations}."
        summary = [*super().summary(), f"{purpose} {types}"]
        if settings["relations"]:
            pairs: dict[str, list[str]] = {name: [] for name in settings["relations"]}
            for name, head, tail in settings["relation_types"]:
                pairs[name].append(f"{code(head)} → {code(tail)}")
            rows = [[code(name), ", ".join(own)] for name, own in pairs.items()]
            summary.append(table(["Relation", "Types of its head and tail"], rows))
        return summary

    def scores(self) -> list[str]:
        metrics = self.results["metrics"]
        split, last = list(metrics.items())[-1]
        sections = []
        if "f1" in last:
            inner = ["inner_recall"] if any("inner_recall" in own for own in metrics.values()) else []
            rows = [[name, *_cells(own, "", *_MEASURES, *inner)] for name, own in metrics.items()]
            sections += [
                table(["Entities", *_MEASURES, *inner], rows),
                "An entity is right when its characters and its type are."
                + (" `inner_recall` is over the gold entities that lie inside another." if inner else ""),
            ]
        if rows := [[name, *row] for name, own in metrics.items() for row in _relation_rows(own)]:
            sections += [
                table(["Relations", "Entities", "Their types", *_MEASURES, "macro F1"], rows),
                "A relation is right when its type, its direction and the characters of both entities are. "
                "Macro F1 is the mean over the types of the gold relations.",
            ]
        sections.append(self.one_run)
        if "per_type" in last:
            sections.append(_per_type(f"Entity type ({split})", last["per_type"]))
        if "relation_per_type" in last:
            prefix, how = ("strict_", "with the entities' types") if "f1" in last else ("", "entities given")
            sections.append(_per_type(f"Relation ({split}, {how})", last[f"{prefix}relation_per_type"]))
        return sections

    def limits(self) -> list[str]:
        settings, limits = self._settings, [OTHER_TEXT]
        if settings["given_entities"]:
            limits.append("It finds no entities. Its scores are on gold ones, and will be lower on predicted ones.")
        else:
            limits.append(f"It finds no entity of more than {settings['max_span_width']} words.")
        if settings["relations"]:
            limits.append(
                f"It relates no entities with more than {settings['max_relation_distance']} words between them, none "
                "across the sentences or other parts into which it splits a text, and no pair of types that lacked "
                "the relation in the training data."
            )
        return [*limits, *self.untested]


def _relation_rows(scores: dict[str, Any]) -> list[list[str]]:
    """Return a row for each convention: whether the entities are predicted, and whether their types must be right."""
    names = (*_MEASURES, "macro_f1")
    if "relation_f1" not in scores:
        return []
    if "f1" not in scores:
        return [["given", "given", *_cells(scores, "relation_", *names)]]
    return [
        ["predicted", "must be right (`strict_relation_f1`)", *_cells(scores, "strict_relation_", *names)],
        ["predicted", "ignored (`relation_f1`)", *_cells(scores, "relation_", *names)],
        *_relation_rows(scores.get("given_entities", {})),
    ]


def _per_type(title: str, types: dict[str, dict[str, Any]]) -> str:
    rows = [[code(name), *_cells(own, "", *_MEASURES), str(own["number"])] for name, own in types.items()]
    return table([title, *_MEASURES, "number"], rows)


def _cells(scores: dict[str, Any], prefix: str, *names: str) -> list[str]:
    return [f"{scores[prefix + name]:.4f}" if prefix + name in scores else "" for name in names]
