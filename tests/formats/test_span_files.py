"""What the offsets of spans count, spans that cannot be placed, and the files of brat, WebAnno and spaCy."""

import sys
from pathlib import Path

import pytest

from hf_reprlearn import UserError, load_corpus
from hf_reprlearn.tasks.tagging.data import DataArguments, TaggingReader
from tests.export_support import annotation, entities, result, tagged, task, write_json

FILES = Path(__file__).parents[1] / "cases" / "files"
TEXT = "Grüße 😀\r\nvon Mira aus Graz heute"


def records(*marked):
    """Make records of texts whose one span stands in brackets."""
    return [
        {"text": text.replace("[", "").replace("]", ""), "label": [[text.index("["), text.index("]") - 1, "X"]]}
        for text in marked
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tokspans.jsonl", ["Mira/B-PER Dam/I-PER saw Graz/B-LOC ."] * 2),
        ("gliner.jsonl", ["Mira/B-person Dam/I-person saw Graz/B-city ."] * 2),
        ("ls_nolabel.json", ["Mira/? lives in Graz/B-LOC ."]),
        ("mis.json", ["Bob/B-PER sings .", "Bob/B-PER runs .", "Hi , Bob/? met Bob/? ."]),
        ("webanno.tsv", ["Mira/B-PER Dam/I-PER left"]),
    ],
)
def test_the_tags_of_a_case(name, expected):
    assert tagged(FILES / name) == expected


def test_the_spans_of_the_cases():
    thai = entities(FILES / "thai.jsonl")
    assert len(thai) == 48 and set(thai) == {"เชียงใหม่", "ภูเก็ต", "ลำปาง", "ขอนแก่น"}
    places = ["Oslo", "Bergen", *["Turin"] * 4, "Graz", "Linz", "Bern", "Metz"]
    assert entities(FILES / "crlf_and_emoji.jsonl") == ["Norvik Freight", *places]
    for name in ("brat.ann", "brat.txt"):
        assert entities(FILES / name) == ["Mira Dam", "Graz", "Norvik Freight", "Graz"]
    with pytest.raises(UserError, match="the address of its text"):
        load_corpus(FILES / "ls_url_short.json")


def test_a_taxonomys_paths_are_classes(tmp_path):
    expected = ["Bank / Card", "Bank / Loan"]
    minimal = [
        {"text": name, "id": name, "topic": [{"taxonomy": [["Bank", name]]}], "annotator": 1, "annotation_id": 1}
        for name in ("Card", "Loan")
    ]
    for path in (FILES / "ls_tax.json", write_json(tmp_path / "a.json", minimal)):
        assert load_corpus(path, "text-classification")["label"][:] == expected
    span = {"id": "a", "type": "taxonomy", "value": {"start": 0, "end": 3, "taxonomy": [["Who", "Girl"]]}}
    assert tagged(write_json(tmp_path / "b.json", [task("Ada", annotation([span]))])) == ["Ada/B-Who / Girl"]


@pytest.mark.parametrize(
    ("offsets", "options"),
    [
        ([(14, 18), (23, 27)], {"offset_unit": "utf-16"}),
        ([(12, 16), (21, 25)], {"offset_unit": "crlf"}),
        ([(18, 22), (27, 31)], {"offset_unit": "bytes"}),
        ([(3, 4), (5, 6)], {"offset_unit": "words"}),
        ([(13, 16), (22, 25)], {"inclusive_ends": True}),
        ([(3, 3), (5, 5)], {"offset_unit": "words", "inclusive_ends": True}),
    ],
)
def test_another_counting_is_asked_about_unless_it_is_named_or_proved(offsets, options, tmp_path):
    usual = (
        records("We like [Graz] a lot") * 50 if options in ({"offset_unit": "utf-16"}, {"offset_unit": "crlf"}) else []
    )
    path = write_json(tmp_path / "a.jsonl", [*usual, {"text": TEXT, "label": [[*each, "X"] for each in offsets]}])
    flags = " ".join(f"--{name} {str(value).lower()}" for name, value in options.items())
    shown = "Graz" if options == {"offset_unit": "bytes"} else "Mira"  # whose bytes happen to cover the word "aus"
    with pytest.raises(UserError, match=f"line {len(usual) + 1}: .* would be '{shown}' with {flags}\\."):
        load_corpus(path)
    assert entities(path, **options)[-2:] == ["Mira", "Graz"]
    spans = [[*each, "X", name] for each, name in zip(offsets, ["Mira", "Graz"], strict=True)]
    assert entities(write_json(path, [{"text": f"{TEXT} Mira Graz", "spans": spans}])) == ["Mira", "Graz"]


@pytest.mark.parametrize(
    "marked",
    [
        ["[서울]에서 왔다", "나는 [부산]에 간다"],
        ["[北京]很大", "我在[東京]で"],
        ["و[بغداد] هي مدينة كبيرة جدا في هذا البلد", "ذهب ب[القاهرة] أمس", "ל[חיפה] נסענו"],
        ["Il aime l'[Europe].", "dell’[Italia] unita"],
        ["[Helsinki]in on", "[Merkel]s Rede"],
        ["[Merkel]s Rede", "Sie ist in [Bonn]."],
    ],
)
def test_spans_that_rightly_cut_words_need_no_flag(marked, tmp_path):
    expected = [text[text.index("[") + 1 : text.index("]")] for text in marked]
    assert entities(write_json(tmp_path / "a.jsonl", records(*marked))) == expected


def test_offsets_that_are_off_in_no_known_way_stop_the_reading(tmp_path):
    path = write_json(tmp_path / "a.jsonl", records("So M[ira] left", "In G[raz] now", "To Be[rn w]e go"))
    with pytest.raises(UserError, match=r"line 1: the span 4-7 is 'ira'\. 3 of the 3 spans .* --offset_unit"):
        load_corpus(path)
    assert entities(path, offset_unit="code-points") == ["ira", "raz", "rn w"]
    with pytest.raises(UserError, match="Did you mean 'utf-16'"):
        load_corpus(path, offset_unit="UTF16")


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"text": "Ada met Bo", "spans": [[0, 3, "P"], [4, 6, "P", "Eve"]]}, "Ada/B-P met/? Bo/?"),
        ({"text": "Ada met Bo", "spans": [[0, 3, "P"], [-1, 2, "P"]]}, "Ada/B-P met/? Bo/?"),
        ({"text": "Ada met Bo", "spans": [[0, 3, "P"]], "_view_id": "ner", "answer": "accept"}, "Ada/B-P met/? Bo/?"),
        ({"tokens": ["A", "b", "C"], "entities": [{"type": "P", "start": 2, "end": 3}]}, "A b C/B-P"),
        ({"text": "Al b", "tokens": ["Al", "b"], "entities": [{"type": "P", "start": 3, "end": 4}]}, "Al b/B-P"),
        ({"tokenized_text": ["A", " ", "b c ", "d"], "ner": [[2, 2, "P"]]}, "A b c/B-P d"),
        ({"sentences": [["A", "."], ["B"]], "ner": [[[1, 2, "P"]], []]}, "A ./B-P B/I-P"),
        (
            {
                "text": "So, Ada",
                "tokens": [{"start": 0, "end": 2}, {"start": 2, "end": 3}, {"start": 4, "end": 7}],
                "spans": [{"token_start": 2, "token_end": 2, "label": "P"}],
            },
            "So , Ada/B-P",
        ),
        (task("https://a.org/b", annotation([result("https://a.org/b", 0, 15, "U")])), "https://a.org/b/B-U"),
    ],
)
def test_a_record_with_spans(record, expected, tmp_path):
    assert tagged(write_json(tmp_path / "a.jsonl", [record])) == [expected]


def test_of_two_keys_that_could_be_the_text_one_must_be_named_and_a_bad_row_can_be_skipped(tmp_path):
    rows = [{"document": "d 1", "sentence": "Ada", "spans": [[0, end, "P"]]} for end in (3, 2.5)]
    with pytest.raises(UserError, match=r"'d 1'.*--text_column_name"):
        load_corpus(path := write_json(tmp_path / "a.jsonl", rows))
    assert tagged(path, text_column_name="sentence", skip_bad_rows=True) == ["Ada/B-P"]


@pytest.mark.parametrize(("name", "counts"), [("dev.json", (50, 275, 811)), ("test.json", (100, 551, 1685))])
def test_scierc_has_its_documents_sentences_and_entities(name, counts, data_dir):
    corpus = load_corpus(data_dir / "scierc" / name)
    assert (len(set(corpus["document_id"])), len(corpus), sum(len(raw["spans"]) for raw in corpus["raw"])) == counts


BRAT = """T1\tPER 3 6;8 11\tAda Lee
#1\tAnnotatorNotes T1\tsure
T2\tLOC 15 18;27 31\tNew York
R1\tIn Arg1:T1 Arg2:T2\t
T3\tPER 33 36\tAda
A1\tDoubt T3
*\tSame T1 T3
"""


@pytest.mark.parametrize(("start", "line_end"), [("", "\r\n"), ("", "\n"), ("\ufeff", "\r\n")])
def test_a_folder_of_brat_documents(start, line_end, tmp_path):
    (folder := tmp_path / "train").mkdir()
    text = f"{start}So Ada{line_end}Lee in New and Old York, Ada"
    for name, content in {"a.txt": text, "a.ann": BRAT, "b.txt": "Nobody", "b.ann": ""}.items():
        (folder / name).write_bytes(content.encode())
    expected = ["So Ada/B-PER Lee/I-PER in New/? and Old York/? , Ada/B-PER", "Nobody"]
    assert tagged(folder) == expected
    assert len(TaggingReader(DataArguments(data_dir=str(tmp_path))).load_split("train")) == 2
    (folder / "b.ann").write_text("T1\tPER zero\n")
    with pytest.raises(UserError, match=r"b\.ann, line 1 .* no annotation of brat's"):
        load_corpus(folder)
    (folder / "a.txt").unlink()
    with pytest.raises(UserError, match=r"Put a\.txt beside it"):
        load_corpus(folder)


WEBANNO = r"""#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value
#T_SP=webanno.custom.Mark|


#Sentence.id=s1
#Text=😀Graz-fan a_b
#Text=New York
1-1 0-10 😀Graz-fan N _ _ _
1-1.1 2-6 Graz _ * LOC _
1-2 11-14 a\_b N * A\_\|\[1\] *
1-3 15-18 New N *[1] LOC[1] _
1-4 19-23 York N *[1]|*[2] LOC[1]|TOWN[2] _

#Text=So Bo
2-1 30-32 So N _ _ _
2-2 33-35 Bo N * * _
"""


def test_webanno_has_layers_subtokens_escapes_and_stacked_spans(tmp_path):
    lines = [line if line.startswith("#") else line.replace(" ", "\t") for line in WEBANNO.splitlines()]
    (path := tmp_path / "a.tsv").write_text("\n".join(lines), encoding="utf-8")
    with pytest.raises(UserError, match=r"NamedEntity\.value, custom\.Mark\. Choose one with --label_column_name"):
        load_corpus(path)
    assert entities(path, label_column_name="value") == ["Graz", "a_b", "New York", "York", "Bo"]
    found = " ".join(tagged(path, label_column_name="NamedEntity"))
    assert found.endswith("/B-A_|[1] New/B-LOC York/I-LOC So Bo/?")
    assert "a_b/B-Mark New" in " ".join(tagged(path, label_column_name="Mark"))
    path.write_text("\n".join([*lines, "2-3\t36-38\tno\tN\t_\t_\t_"]), encoding="utf-8")
    with pytest.raises(UserError, match="line 19: 'no' is not in the #Text"):
        load_corpus(path, label_column_name="value")


def test_spacys_missing_annotation_is_unknown(tmp_path):
    spacy = pytest.importorskip("spacy")
    doc = spacy.tokens.Doc(spacy.Vocab(), ["😀", "Ada", "met", "Bo"], ents=["O", "B-P", "O", None])
    doc.spans["sc"] = [spacy.tokens.Span(doc, 3, 4, "Q")]
    spacy.tokens.DocBin(docs=[doc]).to_disk(path := tmp_path / "a.spacy")
    assert tagged(path) == ["😀 Ada/B-P met Bo/?"]
    assert tagged(path, label_column_name="sc") == ["😀 Ada met Bo/B-Q"]
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match="no DocBin"):
        load_corpus(path)


def test_without_spacy_its_file_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy.tokens", None)
    (tmp_path / "a.spacy").write_bytes(b"x")
    with pytest.raises(UserError, match="pip install spacy"):
        load_corpus(tmp_path / "a.spacy")
