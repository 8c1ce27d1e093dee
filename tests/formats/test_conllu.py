import pytest

from hf_reprlearn import load_corpus
from hf_reprlearn.errors import UserError

TEXT = """#·newdoc·id·=·a
#·text·=·Don't·go
1-2 Don't _ _ _ _ _ _ _ _
1 Do do AUX VB _ 3 aux _ _
2 n't not PART RB _ 3 advmod _ _
2.1 you you PRON PRP _ _ _ _ _
3 go go VERB VB _ 0 root _ _

1 # # SYM NN _ 0 root _ _
2 10·000 _ _ CD _ 1 nummod _ _

#·newdoc
1 _ _ PUNCT NFP _ 0 root _ _
""".replace(" ", "\t").replace("·", " ")


@pytest.fixture
def read(tmp_path):
    def read(text, name="data.conllu", **options):
        (tmp_path / name).write_bytes(text.encode())
        return load_corpus(tmp_path / name, **options).to_dict()

    return read


@pytest.mark.parametrize("name", ["data.conllu", "DATA.CONLLU", "data.txt"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\t\n"])
def test_syntactic_words_are_read_with_their_documents(read, name, ending):
    assert read(TEXT.replace("\n", ending), name) == {
        "tokens": [["Do", "n't", "go"], ["#", "10 000"], ["_"]],
        "tags": [["AUX", "PART", "VERB"], ["SYM", "?"], ["PUNCT"]],
        "document_id": [0, 0, 1],
    }


@pytest.mark.parametrize(("text", "label"), [("lemma", "XPOS"), (3, 5)])
def test_columns_go_by_name_or_number(read, text, label):
    corpus = read(TEXT, text_column_name=text, label_column_name=label)
    assert (corpus["tokens"][0], corpus["tags"][0]) == (["do", "not", "go"], ["VB", "RB", "VB"])


def test_an_unknown_column_gets_a_suggestion(read):
    with pytest.raises(UserError, match="Did you mean 'deprel'"):
        read(TEXT, label_column_name="deprels")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\t", " ", "line 3 is not a CoNLL-U row"),
        ("\tAUX", "", "line 4 is not a CoNLL-U row"),
        ("AUX", "", "line 4 is not a CoNLL-U row"),
        ("3\tgo", "3.0\tgo", "line 7 is not a CoNLL-U row"),
        ("3\tgo", "#VALUE!\tgo", "line 7 is not a CoNLL-U row"),
        ("3\tgo", "3\tgo\ton", "line 7 has 11 columns, but line 5 has 10"),
        ("3\tgo", "\n3\tgo", "line 8 has word number 3 where 1 is expected"),
        ("\n\n", "\n", "line 8 has word number 1 where 4 is expected"),
    ],
)
def test_a_damaged_row_is_refused_with_its_line(read, old, new, message):
    with pytest.raises(UserError, match=f"data.conllu, {message}"):
        read(TEXT.replace(old, new))
