import gzip
import io
import json
import random

import pytest
from datasets import ClassLabel, Dataset, List

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.parsing.conllu import conllu_block
from hf_reprlearn.tasks.parsing.data import TreebankReader, sentence_of
from hf_reprlearn.text.parsed import ParsedSentence
from tests.treebank_support import conllu, random_parse

FRENCH = conllu(
    "# newdoc id = a",
    "# text = Bois  du thé.",
    "1 Bois VERB 0 root",
    "2-3 du",
    "2 de ADP 4 case",
    "3 le DET 4 det",
    "3.1 bon ADJ",
    "4 thé NOUN 1 obj SpaceAfter=No",
    "5 . PUNCT 1 punct",
)
SENTENCE = ParsedSentence(
    "Bois  du thé.",
    ["Bois", "de", "le", "thé", "."],
    [(0, 4), (6, 8), (6, 8), (9, 12), (12, 13)],
    ["VERB", "ADP", "DET", "NOUN", "PUNCT"],
    [0, 4, 4, 1, 1],
    ["root", "case", "det", "obj", "punct"],
)
GO = conllu("1 Go VERB 0 root", "2 ! PUNCT 1 punct")


@pytest.fixture
def read(tmp_path):
    def read(content, name="trees.conllu", **options):
        (tmp_path / name).write_bytes(content.encode())
        return TreebankReader.load_file(tmp_path / name, **options)

    return read


def in_memory(dataset):
    return TreebankReader(SourceArguments()).load_split("test", dataset)


@pytest.mark.parametrize(
    "content",
    [FRENCH, "\ufeff\n" + FRENCH.replace("\n", "\r\n"), FRENCH.rstrip(), FRENCH.replace("Bois  du", "Bois\t\tdu")],
    ids=["clean", "windows", "no last line", "tab in a comment"],
)
def test_words_keep_their_tokens_and_their_text(read, content):
    (row,) = read(content)
    assert sentence_of(row) == SENTENCE


@pytest.mark.parametrize(
    ("content", "text", "gap"),
    [
        (FRENCH.replace("Bois  du", "Prends du"), "Bois du thé.", " "),
        (FRENCH.replace("thé.", "thé. Oui"), "Bois du thé.", " "),
        (GO, "Go !", " "),
        (conllu("1 Go VERB 0 root SpaceAfter=No"), "Go", ""),
        (conllu("1 我 PRON 2 nsubj", "2 用 VERB 0 root", "3 vim X 2 obj", "4 . PUNCT 2 punct"), "我用vim.", ""),
        (conllu("1 They PRON 2 nsubj", "2 said VERB 0 root", "3 你好 X 2 obj"), "They said 你好", " "),
        (conllu("1 500~000 NUM 0 root"), "500 000", " "),
    ],
)
def test_text_is_rebuilt_from_the_forms(read, content, text, gap):
    row = read(content + GO)[0]
    assert (row["text"], row["gap"], row["ends"][-1]) == (text, gap, len(text))


def test_paragraphs_and_documents(read):
    rows = read(GO + GO + FRENCH + GO + "# newpar\n" + GO + FRENCH)
    assert rows["gap"] == [" ", "\n\n", " ", "\n\n", "\n\n", "\n\n"]
    assert rows["document_id"] == [0, 1, 2, 2, 2, 3]
    assert in_memory(rows).to_list() == rows.to_list()


def test_a_partly_annotated_tree(read):
    (row,) = read(conllu("1 Go _ 0 _", "2 home ADV _ advmod"))
    assert (row["tags"], row["heads"], row["relations"]) == (["?", "ADV"], [0, -1], ["?", "?"])


@pytest.mark.parametrize("name", ["trees.conll", "trees.conllx"])
def test_conll_x(read, name):
    assert read("1 Go go VERB VB _ 0 root\n2 ! ! PUNCT . _ 1 punct\n", name).to_list() == read(GO).to_list()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["1 a X 0 root", "2 b X 3 dep"], "line 5 has the head '3'"),
        (["1 a X 0 root", "2 b X one dep"], "line 5 has the head 'one'"),
        (["1 a X 0 root", "2 b X 0 root"], "line 5: words 1 and 2 both have the head 0"),
        (["1 a X 0 root", "2 b X 3 dep", "3 c X 2 dep"], "line 5: the heads form a cycle"),
        (["1 a X 1 dep"], "line 4: the heads form a cycle"),
        (["1 a X 0 root", "3 b X 1 dep"], "line 5 has the number 3 where word 2"),
        (["1-3 ab", "1 a X 0 root", "2 b X 1 dep"], "line 6: the sentence ends before word 3"),
        (["1-2 ab", "1 a X 0 root", "2-3 bc"], "line 6 has the number 2-3"),
        (["Trees of mine"], "line 4 is not a row"),
    ],
)
def test_a_bad_sentence_is_named_or_skipped(read, lines, message):
    content = GO + conllu(*lines) + GO
    with pytest.raises(UserError, match=f"{message}.*--skip_bad_rows"):
        read(content)
    assert read(content, skip_bad_rows=True)["text"] == ["Go !"] * 2


def test_records_of_every_layout(read):
    text, words, _, tags, heads, relations = SENTENCE
    ranges = {"tokens": words, "upos": tags, "head": heads, "deprel": relations, "mwt": [{"id": "2-3", "form": "du"}]}
    assert sentence_of(read(json.dumps({**ranges, "text": text}), "trees.jsonl")[0]) == SENTENCE
    names = ["VERB", "_", "ADP", "DET", "ADJ", "NOUN", "PUNCT"]
    among_the_words = {
        "text": text,
        "tokens": ["Bois", "du", "de", "le", "bon", "thé", "."],
        "upos": list(range(7)),
        "head": ["0", "None", "4", "4", "None", "1", "1"],
        "deprel": ["root", "_", "case", "det", "_", "obj", "punct"],
    }
    dataset = Dataset.from_list([among_the_words]).cast_column("upos", List(ClassLabel(names=names)))
    assert sentence_of(in_memory(dataset)[0]) == SENTENCE
    (row,) = read('tokens,heads,relations\n"[""Go"", ""!""]","[0, null]","[""root"", null]"\n', "trees.csv")
    assert sentence_of(row) == ("Go !", ["Go", "!"], [(0, 2), (3, 4)], ["?", "?"], [0, -1], ["root", "?"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"heads": [0]}, "'heads' is .0.. Make it a list of 2"),
        ({"heads": [1, 1]}, "cycle"),
        ({"heads": [0, [1]]}, "has the head"),
        ({"relations": [3, 4]}, "nothing gives its name"),
        ({"tokens": ["Go", " "]}, "only white space"),
        ({"mwt": [{"id": "2-5", "form": "x"}]}, "do not fit"),
        ({"text": "Go !", "starts": [3, 0], "ends": [4, 2]}, "not the places"),
    ],
)
def test_bad_records(read, change, message):
    with pytest.raises(UserError, match=f"line 1.*{message}"):
        read(json.dumps({"tokens": ["Go", "!"], "heads": [0, 1], "relations": ["root", "punct"], **change}), "a.jsonl")


def test_a_treebanks_own_folder(tmp_path):
    (tmp_path / "xx_toy-ud-train-a.conllu").write_text(FRENCH, "utf-8")
    (tmp_path / "xx_toy-ud-train-b.conllu.gz").write_bytes(gzip.compress(GO.encode()))
    (tmp_path / "xx_toy-ud-dev.conllu").write_text(GO)
    (tmp_path / "xx_toy-ud-dev.txt").write_text("Go !")
    (tmp_path / "xx_toy-ud-test.conllu").write_text(conllu("1 Go"))
    reader = TreebankReader(SourceArguments(data_dir=str(tmp_path)))
    splits = reader.load_splits(0)
    assert (splits.train["text"], len(splits.validation), splits.test) == ([SENTENCE.text, "Go !"], 1, None)
    (tmp_path / "yy_toy-ud-dev.conllu").write_text(GO)
    with pytest.raises(UserError, match="Choose with --validation_file"):
        reader.load_splits(0)
    with pytest.raises(UserError, match="no word with a head"):
        TreebankReader(SourceArguments(train_file=str(tmp_path / "xx_toy-ud-test.conllu"))).load_splits(0)
    with pytest.raises(UserError, match="no word with a head"):
        reader.load_split("test")


@pytest.mark.parametrize(
    ("name", "folder", "split", "sentences", "words"),
    [
        ("ud-ewt", "ud_english_ewt", "validation", 2001, None),
        ("ud-latin-perseus", "ud_latin_perseus", "train", 1334, 18259),
        ("ud-thai-tud", "ud_thai_tud", "validation", 362, 7521),
        ("ud-chinese-gsd-v1", "ud_chinese_gsd_v1", "validation", 500, 12663),
    ],
)
def test_benchmarks(data_dir, name, folder, split, sentences, words):
    reader = TreebankReader(SourceArguments(dataset_name=name, data_dir=str(data_dir / folder)))
    rows = reader.load_split(split)
    assert len(rows) == sentences
    assert words in (None, reader.count_words(rows))
    assert any(" " in text for text in rows["text"]) == ("chinese" not in name)


def assert_valid(content):
    report = io.StringIO()
    validator = pytest.importorskip("udtools").Validator(lang="ud", level=2, output=report)
    assert validator.validate_file_handle(io.StringIO(content)), report.getvalue()


def test_written_sentences_are_valid_and_read_back(read):
    sentences = [SENTENCE, *random_parse("ab#_é=|" * 40, random.Random(0))]
    blocks = [conllu_block(each, f"s {at}", at % 2 == 0) for at, each in enumerate(sentences)]
    content = "# newdoc\n# newpar\n" + conllu_block(SENTENCE, "first", True) + "".join(blocks)
    rows = read(content).to_list()[1:]
    assert list(map(sentence_of, rows)) == sentences
    assert [row["gap"] for row in rows[:3]] == [" ", "", " "]
    assert_valid(content)


def test_users_text_cannot_break_the_format(read):
    text = " a\r\n> b\x00\t\tc\u2028e\u0301 e\u0301\u200bd\n"
    offsets = [(1, 2), (6, 11), (12, 14), (15, 16), (16, 17), (18, 19)]
    words = [text[start:end] for start, end in offsets]
    sentence = ParsedSentence(text, words, offsets, ["X"] * 6, [0, 1, 1, 1, 1, 1], ["root", *["dep"] * 5])
    content = conllu_block(sentence, "a\nb", True)
    assert read(content)["tokens"] == [["a", "b? c", "é", "e", "\u0301", "d"]]
    assert len(content.splitlines()) == 9
    assert_valid(content)
