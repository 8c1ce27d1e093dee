"""Every layout of nested entities and relations gives the annotation that was written."""

import json
import random
import re
from itertools import accumulate, permutations

import pytest
from datasets import ClassLabel, Dataset

from hf_reprlearn.data.annotated_texts import given_words
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.placing import AnnotatedText, Relation
from hf_reprlearn.tasks.extraction.arguments import ExtractionArguments
from hf_reprlearn.tasks.extraction.data import ExtractionData, ExtractionReader
from hf_reprlearn.tasks.extraction.rows import as_annotated
from hf_reprlearn.tasks.tagging.data import DataArguments, TaggingReader
from hf_reprlearn.tasks.tagging.raw_text import annotated_texts
from hf_reprlearn.text.entity_marks import read_marks
from hf_reprlearn.text.schemes import Span
from hf_reprlearn.text.splitting import Splitting


def write(folder, content, name="a.jsonl"):
    lines = content if isinstance(content, str) else "".join(f"{json.dumps(record)}\n" for record in content)
    (folder / name).write_bytes(lines.encode())
    return folder / name


def meaning(annotated):
    """A text's entities and relations, whatever their order."""
    spans = annotated.spans
    return annotated.text, set(spans), {(spans[head], name, spans[tail]) for head, tail, name in annotated.relations}


def read(path, **options):
    """Return the first text's entities and relations by their words, and the repairs."""
    splits = ExtractionReader(ExtractionData(train_file=str(path), validation_fraction=0, **options)).load_splits(0)
    text, spans, *_, relations = as_annotated(splits.train[0])
    names = [text[start:end] for start, end, _ in spans]
    entities = [f"{name}/{span.type}" for name, span in zip(names, spans, strict=True)]
    links = [f"{names[head]} {name} {names[tail]}" for head, tail, name in relations]
    return entities, links, splits.description["train"].get("repairs", {})


class Example:
    """Random words, with `spans` that count words and may nest or cross, and `relations` between those."""

    def __init__(self, generator):
        self.words = generator.choices(["Ada", "Graz", "of", "Müller", "the", "Zoo"], k=generator.randint(3, 8))
        places = [(start, end) for end in range(len(self.words) + 1) for start in range(end)]
        self.spans = [Span(*place, generator.choice("AB")) for place in generator.sample(places, 3)]
        pairs = generator.sample(list(permutations(range(3), 2)), generator.randint(0, 3))
        self.relations = [Relation(*pair, generator.choice("xy")) for pair in pairs]
        self.text, starts = " ".join(self.words), list(accumulate((len(word) + 1 for word in self.words), initial=0))
        self.marks = [Span(starts[start], starts[end] - 1, name) for start, end, name in self.spans]
        self.tokens = [
            {"start": start, "end": start + len(word)} for start, word in zip(starts, self.words, strict=False)
        ]


def plain(each):
    return {"text": each.text, "entities": each.marks, "Relations": [link._asdict() for link in each.relations]}


def spert(each):
    entities = [span._asdict() for span in each.spans]
    return {"tokens": each.words, "entities": entities, "relations": [link._asdict() for link in each.relations]}


def dygie(each):
    ner = [[start, end - 1, name] for start, end, name in each.spans]
    relations = [[*ner[head][:2], *ner[tail][:2], name] for head, tail, name in each.relations]
    return {"sentences": [each.words], "ner": [ner], "relations": [relations], "clusters": []}


def doccano(each):
    entities = [
        {"id": 2 - at, "start_offset": a, "end_offset": b, "label": name} for at, (a, b, name) in enumerate(each.marks)
    ]
    relations = [{"id": 7, "from_id": 2 - head, "to_id": 2 - tail, "type": name} for head, tail, name in each.relations]
    return {"id": 1, "text": each.text, "entities": entities, "relations": relations, "Comments": []}


def prodigy(each):
    spans = [
        {"start": mark.start, "end": mark.end, "token_start": span.start, "token_end": span.end - 1, "label": span.type}
        for mark, span in zip(each.marks, each.spans, strict=True)
    ]
    relations = [
        {"head": spans[a]["token_end"], "child": spans[b]["token_end"], "head_span": spans[a], "child_span": spans[b]}
        | {"label": name}
        for a, b, name in each.relations
    ]
    return {"text": each.text, "tokens": each.tokens, "spans": spans, "relations": relations, "answer": "accept"}


def studio_task(text, marks, arrows):
    regions = [
        {"id": f"r{at}", "type": "labels", "value": {"start": a, "end": b, "text": text[a:b], "labels": [name]}}
        for at, (a, b, name) in enumerate(marks)
    ]
    return {
        "data": {"text": text},
        "annotations": [{"result": [{"type": "relation"} | each for each in arrows] + regions}],
    }


def label_studio(each):
    arrows = [
        {
            "from_id": f"r{min(a, b)}",
            "to_id": f"r{max(a, b)}",
            "direction": "right" if a < b else "left",
            "labels": [name],
        }
        for a, b, name in each.relations
    ]
    return studio_task(each.text, each.marks, arrows)


def result(each):
    return [
        {"entity_group": name, "score": 0.9, "word": each.text[start:end], "start": start, "end": end}
        | {"relations": [{"relation": kind, "tail": b, "score": 0.8} for a, b, kind in each.relations if a == at]}
        for at, (start, end, name) in enumerate(each.marks)
    ]


def pipeline(each):
    return {"text": each.text, "entities": result(each)}


def prediction(each):
    return {"number": 1, "input": {"text": each.text}, "confidence": 0.8, "prediction": result(each)}


def examples():
    generator = random.Random(0)
    return [Example(generator) for _ in range(30)]


def meanings(corpus):
    return [meaning(as_annotated(row)) for row in corpus]


EXPECTED = [meaning(AnnotatedText(each.text, each.marks, 0, relations=each.relations)) for each in examples()]


@pytest.mark.parametrize("layout", [plain, spert, dygie, doccano, prodigy, label_studio, pipeline, prediction])
def test_every_layout_gives_what_was_written(layout, tmp_path):
    corpus = ExtractionReader.load_file(write(tmp_path, map(layout, examples())))
    assert meanings(corpus) == EXPECTED
    assert ExtractionReader(ExtractionData()).load_split("test", corpus).to_list() == corpus.to_list()


def test_a_folder_of_brat_gives_what_was_written(tmp_path):
    for number, each in enumerate(examples()):
        lines = [f"R{at}\t{name} Arg1:T{a} Arg2:T{b}\t" for at, (a, b, name) in enumerate(each.relations)]
        lines += [f"T{at}\t{name} {a} {b}\t{each.text[a:b]}" for at, (a, b, name) in enumerate(each.marks)]
        write(tmp_path, "\r\n".join(lines), f"{number:02}.ann")
        write(tmp_path, each.text, f"{number:02}.txt")
    assert meanings(ExtractionReader.load_file(tmp_path)) == EXPECTED


@pytest.mark.parametrize(("separator", "ending"), [("\t", "\t\n"), (" ", "\r\n")])
def test_layers_whose_number_changes_from_row_to_row(separator, ending, tmp_path):
    lines = []
    for each in examples():
        for at, word in enumerate(each.words):
            tags = [f"{'BI'[at > start]}-{name}" if start <= at < end else "O" for start, end, name in each.spans]
            lines.append(re.sub(f"({separator}O)+$", "", separator.join([word, "O", *tags])))
            lines[-1] += "" if separator in lines[-1] else f"{separator}O"
        lines.append("")
    path = write(tmp_path, ending.join(["a O", ""] * 100 + lines), "a.conll")
    assert meanings(ExtractionReader.load_file(path))[100:] == [(text, spans, set()) for text, spans, _ in EXPECTED]


NESTED = ["Uni Graz/ORG", "Graz/LOC"]
LAYERS = "Uni B-ORG O\nGraz I-ORG B-LOC\nist O O\nalt O O\n"


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (LAYERS, {}, NESTED),
        (LAYERS, {"label_column_name": "3"}, NESTED[1:]),
        (f"Word NER Inner\n{LAYERS}", {}, NESTED),
        (f"w outer inner\n{LAYERS}", {"label_column_name": "outer, Inner"}, NESTED),
        ("#\texample.org\t[2020-01-02]\n1\tUni\tB-ORG\tO\n2\tGraz\tI-ORG\tB-LOC\n", {}, NESTED),
        ("-DOCSTART- -X- O O\n\nUni NN B-NP I-ORG\nGraz NN I-NP I-ORG\nist VB B-VP O\n", {}, NESTED[:1]),
        ("Uni b_ORG\nGraz L-ORG\nist o\n", {}, NESTED[:1]),
        ('{"tokens": ["Uni", "Graz"], "ner_tags": ["B-ORG", "I-ORG"]}', {}, NESTED[:1]),
        (
            '{"tokens": ["Uni", "Graz"], "a": ["B-ORG", "I-ORG"], "b": ["O", "B-LOC"]}',
            {"label_column_name": "a,b"},
            NESTED,
        ),
    ],
)
def test_columns_of_tags(content, options, expected, tmp_path):
    assert read(write(tmp_path, content, "a.txt"), **options) == (expected, [], {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Uni NN B-NP\nGraz NN I-NP\nist VB B-VP\n", "column 3 seems to hold chunks"),
        ("Uni B-SN B-ORG\nGraz I-SN I-ORG\nist B-SV O\n", "name them all: 2,3"),
        ("so B-ADVP O\nAda O B-PER\nist O O\n", "name them all: 2,3"),
        ("Uni B-ORG B-ORG\nGraz I-ORG I-ORG\nist O O\n", "name them all: 2,3"),
        (f"{LAYERS}sehr O 0\n", "line 5: '0' is not a span tag"),
        (f"{LAYERS}\tB-ORG\tO\n", "line 5 has 2 columns"),
        (f"{LAYERS}sehr O O note\n", "line 5 has 4 columns"),
        ('{"tokens": ["a", "b"], "tags": ["O"]}', "one tag for each word"),
        ('{"text": "a", "label": "good"}', "has no 'entities'"),
        ('{"text": "a", "entities": []}', "has no entity"),
        ('{"text": "a", "entities": [[0, 1, "A"]], "relations": [{"head": 0}]}', "line 1 has the relation {'head': 0}"),
        ('{"text": "<e1>a</e1> <e2>b", "label": "x"}', "line 1: The text .* does not mark two entities"),
        ('{"text": "<e1>a</e1> <e2>b</e2>", "label": 3}', "has the label 3"),
        ('1\t"<e1>a</e1> <e2>b</e2>"\nOther\nOther\n', "line 3 is 'Other'"),
    ],
)
def test_doubtful_and_damaged_files_are_refused(content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path, content, "a.txt"))


TEXT, ADA, GRAZ = "Ada left Graz today", [0, 3, "P"], [9, 13, "L"]


@pytest.mark.parametrize(
    ("spans", "relations", "expected", "repairs"),
    [
        (
            [[0, 4, "P"], [0, 1, "L", "Graz"], [4, 8, "V", "left"]],
            [(0, 1, "x")],
            ["Ada x Graz"],
            {"trimmed": 1, "moved": 1},
        ),
        ([ADA, ADA, GRAZ], [(1, 2, "x"), (0, 2, "x")], ["Ada x Graz"], {"repeated": 1, "repeated_relation": 1}),
        ([[3, 4, "P"], ADA, GRAZ], [(0, 2, "x"), (2, 1, "y")], ["Graz y Ada"], {"blank": 1, "loose_relation": 1}),
        ([ADA, GRAZ], [(0, 2, "x"), (-1, 0, "x"), (1, 1, "x")], [], {"loose_relation": 2, "looped_relation": 1}),
        ([ADA, GRAZ], [("0", 1.0, 7)], ["Ada 7 Graz"], {}),
        ([ADA, GRAZ], [(0, 1, None)], ["Ada related Graz"], {}),
        ([ADA, GRAZ], [(0, 1, None), (1, 0, ["x", "y"])], ["Graz x Ada", "Graz y Ada"], {"unlabelled_relation": 1}),
    ],
)
def test_a_relation_follows_its_spans_or_is_counted(spans, relations, expected, repairs, tmp_path):
    record = {"text": TEXT, "entities": spans, "relations": [Relation(*each)._asdict() for each in relations]}
    assert read(write(tmp_path, [record]))[1:] == (expected, repairs)


def test_types_that_differ_only_in_case_get_a_warning(tmp_path, caplog):
    assert read(write(tmp_path, [{"text": TEXT, "entities": [ADA, [9, 13, "p"]]}]))[0] == ["Ada/P", "Graz/p"]
    assert "both 'P' and 'p'" in caplog.text


def test_what_is_particular_to_each_tool(tmp_path):
    both = studio_task(TEXT, [ADA, GRAZ], [{"from_id": "r0", "to_id": "r1", "direction": "bi"}])
    assert read(write(tmp_path, [both]))[1:] == (["Ada related Graz", "Graz related Ada"], {})

    tokens = [{"start": word.start(), "end": word.end()} for word in re.finditer(r"\S+", TEXT)]
    relations = [{"head": 0, "child": child, "label": "x"} for child in (1, 2)]
    record = {"text": TEXT, "tokens": tokens, "spans": [ADA, GRAZ], "relations": relations}
    assert read(write(tmp_path, [record]))[1:] == (["Ada x Graz"], {"loose_relation": 1})

    write(tmp_path, TEXT, "b.txt")
    lines = (
        "T1\tP 0 3\tAda\nT2\tL 9 13\tGraz\nE1\tP:T1 To:T2\n*\tEquiv T1 T2\nR1\tx Arg2:T1 Arg1:T2\nR2\tx Arg1:E1 Arg2:T2"
    )
    assert read(write(tmp_path, lines, "b.ann"))[1:] == (["Graz x Ada"], {"event": 2, "loose_relation": 1})


SMOKE = "<e1>Smoke</e1>, of <e2> fire </e2>"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.TXT",
            f'\ufeff1\t"{SMOKE}"\r\nCause(e2,e1)\r\nComment: <e1> is it\r\n\r\n2\t"{SMOKE}"\r\nOther\r\nComment:',
        ),
        ("a.csv", f'id,Sentence,Relation\n1,"{SMOKE}","Cause(e2,e1)"\n2,"{SMOKE}",other\n'),
        ("a.tsv", f'id\ttext\tlabel\n1\t"{SMOKE}"\tCause(e2, e1)\n2\t"{SMOKE}"\tno_relation\n'),
        ("a.tsv", f"Cause(e2,e1)\t{SMOKE}\nOther\t{SMOKE}\n"),
        ("a.jsonl", [{"text": SMOKE, "label": label} for label in ("Cause(e2,e1)", "Other", None)]),
    ],
)
def test_marked_pairs(name, content, tmp_path):
    rows = Dataset.from_dict({"sentence": [SMOKE] * 2, "relation": [0, 1]})
    as_on_hub = rows.cast_column("relation", ClassLabel(names=["Cause(e2,e1)", "Other"]))
    smoke, fire = Span(0, 5, "entity"), Span(11, 15, "entity")
    expected = [("Smoke, of  fire ", {smoke, fire}, relations) for relations in ({(fire, "Cause", smoke)}, set())]
    assert meanings(ExtractionReader.load_file(write(tmp_path, content, name))) == expected
    assert meanings(ExtractionReader(ExtractionData()).load_split("test", as_on_hub)) == expected


def test_marks_may_nest_and_must_be_whole():
    assert read_marks("a < b") is None
    assert read_marks("<E2>Uni <e1>Graz</e1></E2>") == ("Uni Graz", [(4, 8, "entity"), (0, 8, "entity")])
    for text in ("<e1>a</e1>", "</e1>a<e1> <e2>b</e2>", "<e1> </e1><e2>b</e2>", "<e1>a</e1><e1>b</e1><e2>c</e2>"):
        with pytest.raises(UserError, match="does not mark two"):
            read_marks(text)


def test_only_extraction_splits_for_relations_and_inner_spans():
    spans = [Span(0, 3, "P"), Span(19, 27, "O"), Span(19, 23, "L")]
    texts = [AnnotatedText("Ada left. She runs Graz-Zoo.", spans, 0, relations=[Relation(1, 0, "x")])]
    assert DataArguments().fit(Splitting(), texts) == Splitting()
    fitted = ExtractionData().fit(Splitting(), texts)
    assert fitted.split_into == "blocks" and "Graz" in fitted.words(texts[0].text).words
    given = AnnotatedText(
        "a\nb", [Span(0, 1, "A"), Span(2, 3, "A")], 0, (), [[(0, 1)], [(2, 3)]], [Relation(0, 1, "x")]
    )
    assert len(given_words(given).sentences) == 2


def test_unknown_words_and_documents_survive_a_round_trip(tmp_path):
    corpus = ExtractionReader.load_file(
        write(tmp_path, "-DOCSTART- O\na B-A\nb ?\n\nc O\n-DOCSTART- O\nd O\n", "a.conll")
    )
    assert [(row["unknown"], row["document_id"]) for row in corpus] == [([[2, 3]], 0), ([], 0), ([], 1)]
    assert ExtractionReader.load_file(write(tmp_path, corpus)).to_list() == corpus.to_list()


@pytest.mark.parametrize("relations", [[{"head": 0, "tail": 1, "type": "x"}], [{"head": []}], "broken"])
def test_a_tagger_reads_the_same_rows_and_says_what_it_drops(relations, tmp_path, caplog):
    with_spans = {"text": TEXT, "entities": [ADA, [9, 19, "E"], GRAZ]}
    for record in ({"tokens": ["Ada", "Graz"], "tags": ["B-P", "B-L"]}, with_spans):
        without = TaggingReader.load_file(write(tmp_path, [record]))
        caplog.clear()
        assert (
            TaggingReader.load_file(write(tmp_path, [record | {"relations": relations}])).to_list() == without.to_list()
        )
        assert re.search(r"Relations that are not learnt by a tagger: 1\..*conll04/relations", caplog.text)
    assert re.search(r"Spans that overlap .*: 1\..*litbank/entities", caplog.text)


def test_a_tagger_learns_the_outer_layer_and_keeps_all_spans(tmp_path):
    for name in ("a.tsv", "b.tsv"):
        write(tmp_path, f"ja O O\nGraz B-LOC O\n\n{LAYERS}", name)
    corpus = TaggingReader.load_file(write(tmp_path, "b.tsv\r\n\r\na.tsv", "train.ids"))
    assert corpus[1]["tags"] == ["B-ORG", "I-ORG", "O", "O"] and list(corpus["document_id"]) == [0, 0, 1, 1]
    document, _ = next(annotated_texts(corpus))
    assert [document.text[start:end] for start, end, _ in document.spans] == ["Graz", "Uni Graz", "Graz"]
    assert len(given_words(document).sentences) == 2
    assert TaggingReader.load_file(tmp_path / "a.tsv", label_column_name="2,3")[1]["raw"] == corpus[1]["raw"]
    with pytest.raises(UserError, match=r"line 1 names 'c\.tsv', which is missing"):
        TaggingReader.load_file(write(tmp_path, "c.tsv", "dev.ids"))


def test_a_benchmark_without_files_says_where_they_are():
    with pytest.raises(UserError, match=r"train\.ids.*dbamman/litbank"):
        ExtractionReader(ExtractionData(dataset_name="litbank-entities")).load_splits(0)
    assert ExtractionArguments(dataset_name="semeval2010-task8").given_entities
    assert not ExtractionArguments(dataset_name="conll04").given_entities


@pytest.mark.parametrize(
    ("name", "split", "counts"),
    [
        ("conll04", "train", {"sentences": 922, "entities": 3377, "relations": 1283}),
        ("conll04", "test", {"sentences": 288, "entities": 1079, "relations": 422}),
        ("scierc", "test", {"texts": 100, "sentences": 551, "entities": 1685, "relations": 974}),
        ("germeval2014", "dev", {"sentences": 2200, "entities": 2886, "inner_entities": 212}),
        ("semeval2010-task8", "test", {"texts": 2717, "entities": 2 * 2717, "relations": 2717 - 454}),
    ],
)
def test_the_published_counts(name, split, counts, data_dir):
    reader = ExtractionReader(ExtractionData(dataset_name=name, data_dir=str(data_dir / name.replace("-", "_"))))
    assert reader.sizes(reader.load_split(split)).items() >= counts.items()


def test_litbank(data_dir):
    keys = {"dataset_name": "litbank-entities", "data_dir": str(data_dir / "litbank_entities")}
    splits = ExtractionReader(ExtractionData(**keys)).load_splits(0)
    counts = [splits.description[split] for split in ("train", "validation", "test")]
    totals = [sum(each[key] for each in counts) for key in ("sentences", "words", "entities", "inner_entities")]
    assert totals == [8562, 210532, 13912, 2143]
    assert [len(set(data["document_id"])) for data in (splits.train, splits.validation, splits.test)] == [80, 10, 10]
    assert splits.tags == {"PER", "FAC", "GPE", "LOC", "ORG", "VEH"}
    tagged = TaggingReader(DataArguments(**keys)).load_split("dev")
    assert [len(row["spans"]) for row in tagged["raw"]] == list(map(len, splits.validation["entities"]))
