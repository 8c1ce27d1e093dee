"""Tagged files as their corpora and tools write them, and those that need a flag."""

from pathlib import Path

import pytest

import hf_reprlearn
from hf_reprlearn import load_corpus
from hf_reprlearn.data.documents import documents_of_path
from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.tagging.data import DataArguments, TaggingReader
from tests.tasks.tagging.test_raw_text import stock_tagger

CASES = Path(__file__).parents[1] / "cases" / "files"
GERMEVAL = "Mira/B-PER sieht Graz/B-LOC | Uni/B-ORG Graz/I-ORG wächst"
SLOTS = "play some jazz/B-genre | wake me at six/B-time | rain in graz/B-city today/B-date or not"
ADA = "Ada/B-PER left"


def shown(corpus):
    """Write a corpus on one line, with "|" between documents and ";" between the sentences of one."""
    documents = {}
    for row in corpus:
        words = (word if tag == "O" else f"{word}/{tag}" for word, tag in zip(row["tokens"], row["tags"], strict=True))
        documents.setdefault(row["document_id"], []).append(" ".join(words))
    return " | ".join(" ; ".join(sentences) for sentences in documents.values())


def conllu(*miscs):
    return "".join(f"{at}\tw{at}" + "\t_" * 7 + f"\t{misc}\n" for at, misc in enumerate(miscs, 1))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder / next(iter(files))


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("germeval.tsv", {}, GERMEVAL),
        ("germeval.tsv", {"text_column_name": 2, "label_column_name": 4}, "Mira sieht Graz | Uni Graz/B-LOC wächst"),
        ("germeval_nocomment.tsv", {"text_column_name": 2, "label_column_name": 3}, GERMEVAL),
        ("pos_annotator.tsv", {"label_column_name": 2}, "Mira/NNP sang/VBD ./. | Rain/NN ..."),
        ("newdoc.iob2", {}, "Mira/B-PER left ; She ran"),
        ("newdoc.iob2", {"text_column_name": 2, "label_column_name": 3}, "Mira/B-PER left ; She ran"),
        ("sid_blank.csv", {}, "New/B-LOC York/I-LOC is big | Rain"),
        ("ws_token_tab.conll", {}, "Mira/B-PER went   Graz/B-LOC | She left"),
        ("bare_bio.conll", {}, "the lung/B-SPAN cancer/I-SPAN was seen in mice | ..."),
        ("io.conll", {}, "Mira/B-person-artist Dam/I-person-artist sang in the old Graz/B-location-city | She left"),
        ("wikiann.txt", {}, "Mira/B-PER Dam/I-PER left . | Graz/B-LOC is old"),
        ("misc.conllu", {"label_column_name": "misc"}, "Mira/B-PER saw Graz/B-LOC"),
        ("seq.in", {}, SLOTS),
        ("seq.out", {}, SLOTS),
    ],
)
def test_cases(name, options, expected):
    found = shown(load_corpus(CASES / name, **options))
    assert found.startswith(expected[:-3]) if expected.endswith("...") else found == expected


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("germeval_nocomment.tsv", {}, "column 1 holds numbers.*--text_column_name 2"),
        ("germeval_nocomment.tsv", {"text_column_name": 2}, "'Graz', 3: 'I-ORG'.*name 3 or --label_column_name 4"),
        ("pos_annotator.tsv", {}, "Line 1 has 1: 'Mira', 2: 'NNP', 3: 'anna'.*name 2 or --label_column_name 3"),
    ],
)
def test_ambiguous_cases_show_a_row_and_the_flag(name, options, message):
    with pytest.raises(UserError, match=message):
        load_corpus(CASES / name, **options)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("###MEDLINE:1\n\nAda\tB-PER\n\nleft\tO\n\n###MEDLINE:2\n\nNo\tO\n", {}, "Ada/B-PER ; left | No"),
        ("# text = x\n1\tAda\tB-PER\t-\tbo\n2\tleft\tO\n3\t.\tO\n", {}, f"{ADA} ."),
        ("# id 7\tdomain=en\nAda _ _ B-PER\nleft _ _ O\n", {}, ADA),
        ("Ada Ada NE I-NC I-PER\nleft leave VVFIN I-VC O\n", {}, ADA),
        ("Ada,B-PER,\nleft,O,\n", {}, ADA),
        ("1 Ada NNP\n2 left VBD\n", {"text_column_name": 2}, "Ada/NNP left/VBD"),
        ("word pos annotator\nAda NNP bo\n", {}, "Ada/NNP"),
        ("doc_id,sent_id,word,tag\na,1,Ada,B-PER\na,2,left,O\nb,2,No,O\n", {}, "Ada/B-PER ; left | No"),
        ("Ada B-PER\n  O\nleft O\n", {}, "Ada/B-PER   left"),
        ("zh-yue:12:30\tB-TIME\nzh-yue::\tO\n", {}, "12:30/B-TIME :"),
        ("re:use O\nit O\n", {}, "re:use it"),
        ("Ada|B-PER a|b|O ||O\n\nNo|O\n", {}, "Ada/B-PER a|b | | No"),
        ("Ada|NNP|I-PER left|VBD|O\n", {}, ADA),
        ("Ada|NNP|I-PER left|VBD|O\n", {"label_column_name": "pos"}, "Ada/NNP left/VBD"),
        (conllu("SpaceAfter=No|NE=B-A", "_"), {"label_column_name": "misc"}, "w1/B-A w2"),
        (conllu("NE=B-A|X=B-B", "NE=O", "_"), {"label_column_name": "misc:NE"}, "w1/B-A w2 w3/?"),
        (conllu("B-A", "O"), {"label_column_name": 10}, "w1/B-A w2"),
    ],
)
def test_layouts(tmp_path, text, options, expected):
    assert shown(load_corpus(write(tmp_path, {"a.txt": text}), **options)) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("news Ada B-PER\nnews left O\n", {}, "column 2 has more distinct values.*--text_column_name 2"),
        ("s1-1 Ada B-PER\ns1-2 left O\n", {}, "column 1 holds numbers or ids.*--text_column_name 2"),
        ("Ada B-PER B-LOC\nleft O O\n", {}, "several columns could hold the tags"),
        ("Ada B-PER bo\nleft O bo\n", {}, "column 2 holds span tags.*--label_column_name 2"),
        ("word gold_tag model_tag\nAda B-PER O\n", {}, "name gold_tag or --label_column_name model_tag"),
        ("word pos answer\nAda NNP B-PER\n", {}, "--label_column_name answer"),
        ("token word tag\n1 Ada B-PER\n", {}, "name token or --text_column_name word"),
        ("en:a O\n" * 9 + "b O\n", {}, "line 10: 'b' lacks a language"),
        ("Ada|B-PER left|O\nNo|O way\n", {}, "line 2 has 'way'. In spaCy's IOB"),
        ('{"tokens": ["a"], "tags": ["DT"], "ner_tags": ["O"]}', {}, "both 'tags' and 'ner_tags'"),
        (conllu("NE=B-A|X=B-B"), {"label_column_name": "misc"}, "misc:NE or --label_column_name misc:X"),
        (conllu("NER=B-A"), {"label_column_name": "misc:NE"}, "no key 'NE' in MISC. Its keys: NER"),
        ("王 0\n明 1\n在 0\n北 0\n\n很 0\n", {"segmentation": True}, "For columns, pass --text_column_name 1"),
        ("học_sinh đi học\n", {"segmentation": True}, "'học_sinh', may end in a class"),
    ],
)
def test_doubtful_files_are_asked_about(tmp_path, text, options, message):
    with pytest.raises(UserError, match=message):
        load_corpus(write(tmp_path, {"a.txt": text}), **options)


def test_who_reads_only_words_is_not_asked_about_tags(tmp_path):
    path = write(tmp_path, {"a.conll": "王明 NNP bo\n在 IN bo\n"})
    assert load_corpus(path, segmentation=True)[0]["tags"] == ["B-WORD", "E-WORD", "S-WORD"]
    assert [list(document) for document in documents_of_path(path, None, None)] == [["王明 在"]]


@pytest.mark.parametrize(
    "files",
    [
        {"a.conll": "No O\nway\nout O\n\nAda B-PER\nleft O\n"},
        {"a.csv": "sent_id,word,tag\n1,No,\n1,way,O\n2,Ada,B-PER\n2,left,O\n"},
        {"a.conllu": "1\tNo\n\n" + "1\tAda\t_\tB-PER\t_\t_\t_\t_\t_\t_\n2\tleft\t_\tO\t_\t_\t_\t_\t_\t_\n"},
        {"a.iob": "No|O way\nAda|B-PER left|O\n"},
        {"a.jsonl": '{"tokens": ["No"], "tags": []}\n{"tokens": ["Ada", "left"], "tags": ["B-PER", "O"]}'},
        {"seq.in": "No way\nAda left\n", "seq.out": "O\nB-PER O\n"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_a_bad_row_takes_its_sentence_with_it_on_request(tmp_path, files):
    with pytest.raises(UserError, match=r"line [12].*--skip_bad_rows"):
        load_corpus(write(tmp_path, files))
    assert shown(load_corpus(write(tmp_path, files), skip_bad_rows=True)) == ADA


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"seq.in": "a\n", "label": "x\n"}, "There is no .*seq.out.*text-classification"),
        ({"seq.in": "a\nb\n", "seq.out": "O\n"}, "seq.in has a line 2, but .*seq.out ends before it"),
        ({"a.conll": "a B-X\nb O\n", "b.conll": "c O\nd 0\n"}, "b.conll, line 2: '0' is not a span tag"),
        ({"README.txt": "Nothing yet"}, "has no file of tagged text"),
    ],
)
def test_a_faulty_folder_is_refused_with_the_file(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        load_corpus(write(tmp_path, files).parent)


def test_each_file_of_a_folder_starts_a_document(tmp_path):
    files = {"a.conll": "a O\n\nb O\n", "b/c.tsv": "c\tO\n-DOCSTART-\nd\tO\n", "README.md": "Two", ".e.txt": "e"}
    assert shown(load_corpus(write(tmp_path, files).parent)) == "a ; b | c | d"


def test_splits_of_slots_are_sub_folders(tmp_path):
    for split in ("train", "valid", "test"):
        write(tmp_path / split, {"seq.in": f"Ada  {split} \r\n\r\n", "seq.out": "B-PER O", "label": "leave"})
    splits = TaggingReader(DataArguments(data_dir=str(tmp_path))).load_splits(0)
    assert [shown(data) for data in (splits.train, splits.validation, splits.test)] == [
        f"Ada/B-PER {split}" for split in ("train", "valid", "test")
    ]


@pytest.mark.parametrize(("labels", "tag", "name"), [(["O", "PER"], "PER", "PER"), (["O", "B", "I"], "I", "SPAN")])
def test_a_stock_tagger_with_bare_tags_is_scored_as_it_predicts(tmp_path, labels, tag, name):
    model, tokenizer = stock_tagger(labels, always=tag)
    path = write(tmp_path, {"a.conll": f"Angela {tag}\nMerkel {tag}\n\nthe O\nthe O\nthe O\n"})
    scores = hf_reprlearn.evaluate(model, test_file=path, tokenizer=tokenizer)
    assert (scores["precision"], scores["recall"], scores["accuracy"]) == (0.5, 1, 0.4)
    (entity,) = hf_reprlearn.pipeline(model=model, tokenizer=tokenizer)("Angela Merkel")
    assert (entity["word"], entity["entity_group"]) == ("Angela Merkel", name)


def train(folder, **settings):
    path = CASES / "bare_bio.conll"
    hf_reprlearn.train("quickstart", output_dir=folder, train_file=path, validation_file=path, **settings)
    return hf_reprlearn.evaluate(folder, test_file=path)


def test_untyped_tags_are_scored_and_predicted_as_spans(tmp_path):
    assert train(tmp_path, num_train_epochs=6, per_device_train_batch_size=4)["f1"] == 1
    (entity,) = hf_reprlearn.pipeline(model=tmp_path)("the lung cancer was seen in mice")
    assert (entity["word"], entity["entity_group"]) == ("lung cancer", "SPAN")


def test_a_model_that_learnt_untyped_tags_as_word_classes_is_scored_without_a_flag(tmp_path):
    scores = train(tmp_path, num_train_epochs=1, tag_scheme="keep")
    assert scores["accuracy"] > 0
    assert "f1" not in scores
