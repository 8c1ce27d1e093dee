import csv
import io
import logging

import pytest

from hf_reprlearn import load_corpus
from hf_reprlearn.errors import UserError

TOKENS = [["Zoë", "Müller", "said", '"', "no", '"', ",", "twice"], ["#", "1,200", "in", "Lisbon", ";", "#fun"]]
TAGS = [["B-PER", "I-PER", "O", "O", "O", "O", "O", "O"], ["O", "O", "O", "B-LOC", "O", "O"]]


def written(row, between="\n"):
    sentences = [zip(*pair, strict=True) for pair in zip(TOKENS, TAGS, strict=True)]
    return between.join("".join(row.format(word=word, tag=tag) + "\n" for word, tag in pairs) for pairs in sentences)


def as_csv(**dialect):
    text = io.StringIO()
    for words, tags in zip(TOKENS, TAGS, strict=True):
        csv.writer(text, **dialect).writerows([*zip(words, tags, strict=True), ("", "")])
    return text.getvalue()


SPACES, TABS = written("{word} {tag}"), written("{word}\t{tag}")
FORMS = {
    "spaces": SPACES,
    "tabs": TABS,
    "aligned": written("  {word:12}{tag}  "),
    "padded tabs": written("{word} \t {tag}\t"),
    "tabs and spaces": TABS.replace("\t", " ", 2),
    "four columns": written("{word} NN I-NP {tag}"),
    "crlf": SPACES.replace("\n", "\r\n"),
    "cr": SPACES.replace("\n", "\r"),
    "bom": "\ufeff" + SPACES,
    "no final newline": SPACES.rstrip(),
    "many empty lines": "\n\n" + written("{word} {tag}", "\n \n\n") + "\n\n",
    "lone tab": written("{word}\t{tag}", "\t\n"),
    "comments": "# made on Monday\n" + written("{word} {tag}", "\n# sent_id = 2\n"),
    "commas": as_csv(),
    "semicolons": as_csv(delimiter=";"),
    "comma and space": as_csv().replace(",O", ", O").replace(",B", ", B").replace(",I", ", I"),
    "quoted commas": as_csv(quoting=csv.QUOTE_ALL),
    "quoted tabs": as_csv(delimiter="\t", quoting=csv.QUOTE_ALL),
    "header": "Token\tLabel\n" + TABS,
    "csv header": "word,tag\r\n" + as_csv(),
    "csv header and a trailing comma": ("word,tag\r\n" + as_csv()).replace("\r\n", ",\r\n"),
    "repeated header": "word tag\n" + written("{word} {tag}", "\nword tag\n"),
    "title above the header": "Batch 7 of March\n\nword\ttag\n" + TABS,
    "header with the tags first": "NER\tPOS\tWORD\n" + written("{tag}\tNN\t{word}"),
    "header with notes": "word\ttag\tnotes\n" + TABS.replace("B-LOC", "B-LOC\tchecked"),
    "sentence ids": "sentence_id\tword\ttag\n"
    + "".join(f"{i}\t{word}\t{tag}\n" for i in (0, 1) for word, tag in zip(TOKENS[i], TAGS[i], strict=True)),
    "lower-case prefixes": SPACES.replace("B-", "b-").replace(" O", " o"),
    "underscores": SPACES.replace("-", "_"),
    "iob1": SPACES.replace("B-", "I-"),
}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "data.txt").write_bytes(text.encode())
        return load_corpus(tmp_path / "data.txt", **options).to_dict()

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_a_file_gives_the_same_corpus(read, form):
    assert read(FORMS[form]) == {"tokens": TOKENS, "tags": TAGS, "document_id": [0, 1]}


@pytest.mark.parametrize(
    ("header", "text", "label"),
    [("", 3, 2), ("", "-2", "-3"), ("Nr Klasse Wort Art\n", "wort", "Klasse"), ("id tag word pos\n", 3, 2)],
)
def test_any_column_can_be_chosen(read, header, text, label):
    corpus = read(header + written("7 {tag} {word} NN"), text_column_name=text, label_column_name=label)
    assert (corpus["tokens"], corpus["tags"]) == (TOKENS, TAGS)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("New York\tB-LOC\nwon\tO\n", ["New York", "won"]),
        ("10\xa0000 O\na\x85b O\n\u3000 O\n", ["10\xa0000", "a\x85b", "\u3000"]),
        ("Text B-NE\nmore O\n", ["Text", "more"]),
        ("Form NE\nBerlin NE\n", ["Form", "Berlin"]),
        ("1,200 CD\n3,400 CD\n", ["1,200", "3,400"]),
        ("ran V;PST\nruns V;PRS\n", ["ran", "runs"]),
        ('"\t"\n"\t"\nno\tDT\n', ['"', '"', "no"]),
        ("# #\n5 CD\n", ["#", "5"]),
    ],
)
def test_unusual_words_are_kept(read, text, tokens):
    assert read(text)["tokens"] == [tokens]


@pytest.mark.parametrize("marker", ["-DOCSTART- -X- O O", "-DOCSTART-", "-docstart-\tO"])
def test_document_markers_give_ids_and_are_no_sentences(read, marker):
    corpus = read(f"a O\n\n{marker}\n\nb O\n\nc O\n{marker}\n{marker}\nd O\n")
    assert (corpus["tokens"], corpus["document_id"]) == ([["a"], ["b"], ["c"], ["d"]], [0, 1, 1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a O\nb\nc O\n", "line 2 has 1 column where 2 are expected"),
        ("a O\nNew York B-LOC\nc O\n", "line 2 has 3 columns where 2 are expected"),
        ("a NN O\n# O\nc NN O\n", "line 2 has 2 columns where 3 are expected"),
        ("Plain\ntext\nonly\n", "line 1 has 1 column where 2 are expected"),
        ("a,DT\n,,,\nc,NN\n", "line 2 has 4 columns where 2 are expected"),
        ('a,O\n",O\nc,O\n",O\nd,O\n', "line 2 has 1 column where 2 are expected"),
        ("a,O\nb,\nc,O\n", "line 2 has an empty tag column"),
        ("a,O\n,O\nc,O\n", "line 2 has an empty word column"),
        ("Training data\nthe DT\ncat NN\n", "line 1 looks like a title"),
        ("the DT\n\n# checked\ncat NN\n", "line 3 looks like a title, a header or a comment"),
        ("1 a O\n2 b O\n3 c O\n", "column 1 holds numbers.*--text_column_name 2"),
        (written("{tag}\t{word}"), "column 1 holds span tags.*--text_column_name 2 --label_column_name 1"),
        (written("{word} {tag} 0.9"), "column 2 holds span tags.*--text_column_name 1 --label_column_name 2"),
        ("".join(f"NN w{i}\n" for i in range(30)), "it may hold the words"),
        (("w" * 1000 + " O\n") * 1000, "line 1: the sentence that starts here is longer than the limit of 1,000,000"),
        ("word tag\n", "is empty"),
        ("-DOCSTART- O\n\n", "is empty"),
    ],
    ids=lambda value: value[:30],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, text, message):
    with pytest.raises(UserError, match=f"data.txt.*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        (SPACES, 3, "--label_column_name 3 is no column.*1 to 2"),
        (SPACES, 0, "--label_column_name 0 is no column"),
        (SPACES, "ner", "--label_column_name ner is no column"),
        (SPACES, 1, "cannot hold both"),
        (FORMS["header"], "ner", "It has Token, Label"),
    ],
)
def test_a_wrong_column_is_refused(read, text, column, message):
    with pytest.raises(UserError, match=message):
        read(text, label_column_name=column)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (SPACES.replace("\n", "\r\r\n"), "every sentence is one word long"),
        ("a O\n" * 1001, "one sentence of 1001 words"),
        (SPACES.replace("B-PER\n", "B-PER\n\n"), "line 3: 'I-PER' continues no span"),
        (as_csv(delimiter="\t"), 'line 4: the word """" is read as it stands'),
        (FORMS["title above the header"], "line 1: skipped 'Batch 7 of March'"),
    ],
    ids=lambda value: value[:30],
)
def test_a_legal_but_unlikely_file_gets_a_warning(read, caplog, monkeypatch, text, warning):
    monkeypatch.setattr(logging.getLogger("hf_reprlearn"), "propagate", True)
    read(text)
    assert any(warning in record.message and record.levelname == "WARNING" for record in caplog.records)


def test_a_table_that_names_each_sentence_only_in_its_first_row(tmp_path):
    path = tmp_path / "ner.csv"
    path.write_text('Sentence #,Word,POS,Tag\nSentence: 1,Ada,NNP,B-PER\n,",",",",O\n,too,RB,O\nSentence: 2,No,DT,O\n')
    corpus = load_corpus(path)
    assert (corpus["tokens"], corpus["tags"]) == ([["Ada", ",", "too"], ["No"]], [["B-PER", "O", "O"], ["O"]])


def test_a_table_of_lists_is_not_read_as_words(tmp_path):
    path = tmp_path / "lists.csv"
    path.write_text("tokens,tags\n\"['Ada', 'left']\",\"['B-PER', 'O']\"\n")
    assert load_corpus(path).to_list() == [{"tokens": ["Ada", "left"], "tags": ["B-PER", "O"], "document_id": 0}]
