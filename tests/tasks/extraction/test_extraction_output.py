import csv
import json
import logging
import random
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from hf_reprlearn import UserError, highlight
from hf_reprlearn.formats.annotations.placing import AnnotatedText, Relation
from hf_reprlearn.formats.formula_guard import is_own_header
from hf_reprlearn.formats.texts import TextRow
from hf_reprlearn.hub.model_index import eval_results
from hf_reprlearn.tasks.display import TextEntities
from hf_reprlearn.tasks.extraction.annotation import ExtractionAnnotator
from hf_reprlearn.tasks.extraction.card import ExtractionCard
from hf_reprlearn.tasks.extraction.scoring import score_results
from hf_reprlearn.tasks.writers import ANNOTATION_WRITERS, OutputOptions
from hf_reprlearn.text.schemes import Span, spans_from_tags
from hf_reprlearn.text.splitting import Splitting


def entity(text, start, end, name, *relations):
    links = [{"relation": relation, "tail": tail, "score": score} for relation, tail, score in relations]
    return {"entity_group": name, "score": 0.9, "word": text[start:end], "start": start, "end": end, "relations": links}


BANK, FORMULA = "Ada left Bank of Rome", "=Bob ran"
FOUND = {
    BANK: [
        entity(BANK, 0, 3, "PER", ("left", 1, 0.6), ('"<b>', 1, 0.7)),
        entity(BANK, 9, 21, "ORG", ("in", 2, 0.8)),
        entity(BANK, 17, 21, "LOC"),
    ],
    FORMULA: [entity(FORMULA, 0, 4, "PER")],
}


class Lookup(ExtractionAnnotator):
    """A predictor whose answers are known."""

    writers, task, name_or_path, defaults = ANNOTATION_WRITERS, "entity-extraction", "model", ()

    def __init__(self, found):
        self.found = found

    def parameters(self):
        return None

    def check_input(self, item, parameters):
        return re.sub("</?e[12]>", "", item if isinstance(item, str) else item["text"])

    def in_detail(self, texts, parameters):
        return ((Splitting()(text), self.found.get(text, [])) for text in texts)


def written(inputs, name, found=FOUND, **options):
    return "".join(OutputOptions(name, **options).write(Lookup(found), [inputs]))


def random_entities(generator, text):
    """Entities over the words of a text like "a b c", which nest, cross and repeat with another type."""
    edges = [sorted(generator.choices(range(0, len(text), 2), k=2)) for _ in range(generator.randrange(14))]
    return [entity(text, *span) for span in sorted({(a, b + 1, generator.choice("XY")) for a, b in edges})]


def test_label_studio_gets_spans_relations_and_the_text_that_they_refer_to(caplog):
    marked = "<e1>Ada</e1> left <e2>Bank of Rome</e2>"
    with caplog.at_level(logging.INFO, "hf_reprlearn"):
        (task,) = json.loads(written([TextRow(marked, {"id": 7, "body": marked}, ["body"])], "label-studio"))
    assert task["data"] == {"id": 7, "body": BANK} and task["predictions"][0]["score"] == 0.6
    results = task["predictions"][0]["result"]
    words = {each["id"]: BANK[each["value"]["start"] : each["value"]["end"]] for each in results[:3]}
    assert [each["type"] for each in results] == ["labels"] * 3 + ["relation"] * 2
    assert [
        (words[each["from_id"]], each["direction"], words[each["to_id"]], each["labels"]) for each in results[3:]
    ] == [
        ("Ada", "right", "Bank of Rome", ["left", '"<b>']),
        ("Bank of Rome", "right", "Rome", ["in"]),
    ]
    tag = ElementTree.fromstring(re.search("<Relations.*</Relations>", caplog.text)[0])
    assert tag.get("choice") == "multiple" and {each.get("value") for each in tag} == {"left", '"<b>', "in"}
    assert '<Labels name="label" toName="text">' in caplog.text


def test_csv_has_a_row_for_each_entity_with_its_relations():
    lines = written(["Rain", {"text": BANK, "entities": []}, FORMULA], "csv").splitlines()
    rows = list(csv.DictReader(lines))
    assert [row["word"] for row in rows] == ["", "Ada", "Bank of Rome", "Rome", "'=Bob"]
    assert [row["relations"] for row in rows[2:4]] == ["in -> Rome (LOC, 17-21)", ""]
    assert is_own_header(lines[0])  # so that the apostrophe comes off when the file is read


def test_the_least_confident_entity_or_relation_orders_the_texts():
    lines = map(json.loads, written(["Rain", FORMULA, BANK], "json", least_confident_first=True).splitlines())
    assert [(each["input"]["text"], each["confidence"], each["prediction"]) for each in lines] == [
        (BANK, 0.6, FOUND[BANK]),
        (FORMULA, 0.9, FOUND[FORMULA]),
        ("Rain", 1.0, []),
    ]


def test_conll_has_the_outer_layer_first_and_says_that_relations_are_left_out(caplog):
    assert written(["Rain", BANK], "conll") == (
        "Rain\tO\tO\n\nAda\tB-PER\tO\nleft\tO\tO\nBank\tB-ORG\tO\nof\tI-ORG\tO\nRome\tI-ORG\tB-LOC\n\n"
    )
    assert "3 are left out" in caplog.text and written(["Rain"], "conll") == "Rain\tO\n\n"


def test_conll_layers_hold_any_entities():
    generator = random.Random(0)
    found = {text: random_entities(generator, text) for text in (" ".join("a" * size) for size in range(1, 30))}
    blocks = [[line.split("\t") for line in each.split("\n")] for each in written(found, "conll", found).split("\n\n")]
    assert len({len(line) for block in blocks[:-1] for line in block}) == 1
    for block, entities in zip(blocks[:-1], found.values(), strict=True):
        spans = [span for layer in list(zip(*block, strict=True))[1:] for span in spans_from_tags(layer)]
        assert sorted(spans) == [(e["start"] // 2, e["end"] // 2 + 1, e["entity_group"]) for e in entities]


def marks_in(element):
    """Return the (words, label) of each mark. The labels are then taken out of the page."""
    labels = {mark: mark.find("small").text for mark in element.iter("mark")}
    for small in element.iter("small"):
        small.text = ""
    return sorted(("".join(mark.itertext()), label) for mark, label in labels.items())


def test_a_notebook_shows_every_span_once_and_the_text_whole():
    generator, text = random.Random(0), " ".join("abc<&efghijk")
    for _ in range(200):
        page = ElementTree.fromstring(highlight(text, entities := random_entities(generator, text)))
        assert marks_in(page) == sorted((each["word"], each["entity_group"]) for each in entities)
        assert "".join(page.itertext()).partition("Overlapping")[0] == text


def test_a_notebook_nests_spans_and_lists_relations():
    page = ElementTree.fromstring(TextEntities(FOUND[BANK], BANK)._repr_html_())
    assert [mark.text for mark in page.findall("mark/mark")] == ["Rome"]
    assert ["".join(line.itertext()) for line in page.findall("div")] == [
        "AdaPER — left → Bank of RomeORG",
        'AdaPER — "<b> → Bank of RomeORG',
        "Bank of RomeORG — in → RomeLOC",
    ]
    with pytest.raises(UserError, match="no index of these spans"):
        highlight(BANK, FOUND[BANK][:2])


@pytest.mark.parametrize("ends", [range(6000, 3000, -1), range(3001, 6001)], ids=["nested", "crossing"])
def test_many_overlapping_spans_take_linear_space(ends):
    page = highlight("a" * 6000, [{"start": start, "end": end} for start, end in enumerate(ends)])
    assert page.count("<mark") == 3000 and len(page) < 3000 * 500


def test_a_span_that_the_end_of_a_long_text_cuts_is_shown():
    text = "a" * 30_000
    page = TextEntities([entity(text, 19_998, 20_005, "X"), entity(text, 25_000, 25_001, "Y")], text)._repr_html_()
    assert marks_in(ElementTree.fromstring(page)) == [("aa", "X")]


@pytest.mark.parametrize(("entities", "relations"), [(True, True), (True, False), (False, True)])
def test_a_card_names_the_convention_of_each_score(entities, relations):
    spans = [Span(0, 3, "PER"), Span(9, 21, "ORG"), Span(17, 21, "ORG")]
    gold = [AnnotatedText(BANK, spans, 0, relations=[Relation(0, 1, "left"), Relation(1, 2, "in")])]
    scores = score_results(gold, [FOUND[BANK]], entities=entities, relations=relations)
    if entities and relations:
        scores["given_entities"] = score_results(gold, [[]], entities=False, relations=True)
    settings = {"overlap": "nested", "max_span_width": 9, "max_relation_distance": 20, "given_entities": not entities}
    settings |= {"relations": ["left"] * relations, "relation_types": [["left", "PER", "ORG"]] * relations}
    config = SimpleNamespace(labels=["ORG", "PER"], model_type="bilstm", extraction_settings=settings)
    results = {"metrics": {"test": scores}, "data": {"name": "own", "test": {"source": "a.json"}}, "overrides": {}}
    card = ExtractionCard("entity-extraction", config, results | {"base_model": None, "parameters": 1})
    text = "\n".join([*card.summary(), *card.scores(), *card.limits()])
    assert ("| test | 0.6667 | 0.6667 | 0.6667 | 0.0000 |" in text) == entities
    assert ("must be right (`strict_relation_f1`) | 0.3333 | 0.5000 | 0.4000 |" in text) == (entities and relations)
    assert ("ignored (`relation_f1`) | 0.6667 | 1.0000 | 0.8000 |" in text) == (entities and relations)
    assert ("| test | given | given |" in text) == relations and ('"entities": entities' in card.usage()) != entities
    titles = {each.metric_type: each.metric_name for each in eval_results(results, card.pipeline_tag)}
    if relations:
        assert titles["relation_f1"].endswith("without the entities' types" if entities else "(entities given)")
        assert titles.get("f1") == ("F1 of entities" if entities else None)
