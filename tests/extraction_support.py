"""A toy corpus with nested entities and directed relations, and a small recipe that learns it."""

import json
import random
import re

PEOPLE, PLACES = ["Ada Lovelace", "Okafor", "Zoë", "Li Wei"], ["Lisbon", "New York", "Oslo"]
SENTENCES = {
    "{person} works for the {bank}.": True,
    "The {bank} employs {person}.": True,
    "{person} passed the {bank}.": False,
}
SMALL = {"embedding_size": 16, "char_num_filters": 0, "hidden_size": 32, "span_size": 16, "relation_size": 16}
SMALL |= {"dropout": 0, "word_dropout": 0, "rare_word_dropout": 0, "classifier_dropout": 0, "learning_rate": 0.02}


def extraction_rows(count, seed=0):
    """Rows of `text`, `entities` and `relations`. A bank's name holds the place that it is in."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        person, place, (sentence, is_employed) = map(rng.choice, (PEOPLE, PLACES, list(SENTENCES.items())))
        text = sentence.format(person=person, bank=f"Bank of {place}")
        found = {"PER": person, "ORG": f"Bank of {place}", "LOC": place}
        entities = [
            dict(zip(("start", "end"), re.search(words, text).span(), strict=True), type=name)
            for name, words in found.items()
        ]
        relations = [{"head": 1, "tail": 2, "type": "based_in"}, {"head": 0, "tail": 1, "type": "works_for"}]
        rows.append({"text": text, "entities": entities, "relations": relations[: 1 + is_employed]})
    return rows


def write_rows(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    return path


def write_label_studio(path, count=30):
    """The same as an export of Label Studio."""
    control, tasks = {"from_name": "label", "to_name": "text", "type": "labels"}, []
    for number, row in enumerate(extraction_rows(count), 1):
        result = [
            {"id": f"e{at}", **control, "value": {"start": a, "end": b, "text": row["text"][a:b], "labels": [name]}}
            for at, (a, b, name) in enumerate(each.values() for each in row["entities"])
        ]
        result += [
            {"from_id": f"e{head}", "to_id": f"e{tail}", "type": "relation", "direction": "right", "labels": [name]}
            for head, tail, name in (each.values() for each in row["relations"])
        ]
        tasks.append({"id": number, "data": {"text": row["text"]}, "annotations": [{"result": result}]})
    path.write_text(json.dumps(tasks), encoding="utf-8")
    return path


def facts(entities):
    """A pipeline's result as a set of entities, and one of relations between them."""
    spans = [(each["start"], each["end"], each["entity_group"]) for each in entities]
    links = zip(spans, (each.get("relations", ()) for each in entities), strict=True)
    return set(spans), {(head, link["relation"], spans[link["tail"]]) for head, own in links for link in own}


def gold_facts(row):
    spans = [tuple(each.values()) for each in row["entities"]]
    return set(spans), {(spans[each["head"]], each["type"], spans[each["tail"]]) for each in row["relations"]}
