import json
from itertools import chain

import pytest
from datasets import Dataset

from hf_reprlearn import UserError, load_corpus
from hf_reprlearn.tasks.multi_task.collator import TaskRows, TaskSteps
from tests.structure_support import SEGMENTED, write_weibo

ROLES, COREFERENCE = "semantic-role-labeling", "coreference"

WORDS = ["The", "cat", "tried", "to", "sleep"]
SPANS = [["B-ARG0", "I-ARG0", "O", "B-ARG1", "I-ARG1"], ["B-ARG0", "I-ARG0", "O", "O", "O"]]
COLUMNS = "The B-ARG0 B-ARG0\ncat I-ARG0 I-ARG0\ntried B-V O\nto B-ARG1 O\nsleep I-ARG1 B-V\n"
BRACKETS = ["(ARG0* (ARG0*", "*) *)", "(V*) *", "(ARG1* *", "*) (V*)"]
PROPOSITIONS = {
    "columns.bio": COLUMNS,
    "windows.txt": "\ufeff# My corpus\r\n\r\n" + COLUMNS.replace(" ", "\t").replace("B-", "b-").replace("\n", "\t\r\n"),
    "commas.csv": ",,\n" + COLUMNS.replace(" ", ",") + ",,\n",
    "semicolons.csv": "# My corpus;;\n" + COLUMNS.replace(" ", ";").replace("\n", ";\n"),
    "quoted.tsv": "".join('"' + line.replace(" ", '"\t"') + '"\n' for line in COLUMNS.splitlines()),
    "lemmas.txt": "".join(f"{word} amount V {cells}\n" for word, cells in zip(WORDS, BRACKETS, strict=True)),
    "2012.gold_conll": "#begin document (a); part 000\n"
    + "".join(f"a 0 {at} {WORDS[at]} NN * - - - - * {BRACKETS[at]} -\n" for at in range(5))
    + "\n#end document\n",
    "he.txt": f"2 {' '.join(WORDS)} ||| B-ARG0 I-ARG0 B-V B-ARG1 I-ARG1\n"
    f"4 {' '.join(WORDS)} ||| B-ARG0 I-ARG0 O O B-V\n",
    "ours.jsonl": json.dumps({"tokens": WORDS, "predicates": [4, 2], "roles": SPANS[::-1]}),
}

SENTENCES, CLUSTERS = [["Ada", "met", "her", "son"], ["He", "ran"]], [[[0, 0], [2, 2]], [[2, 3], [4, 4]]]
MARKED = "d 0 0 Ada (7)\nd 0 1 met -\nd 0 2 her (3|(7)\nd 0 3 son 3)\n\nd 0 0 He (3)\nd 0 1 ran -\n"
DOCUMENTS = {
    "bare.conll": MARKED,
    "sheet.csv": MARKED.replace(" ", ",").replace("\n\n", "\n,,,,\n"),
    "2012.conll": f"#begin document (d); part 0\n{MARKED}\n#end document\n",
    "litbank.conll": MARKED.replace(" (", " _ (").replace(" 3)", " _ 3)").replace("-", "_ ").replace(" ", "\t"),
    "ours.jsonl": json.dumps({"sentences": SENTENCES, "clusters": CLUSTERS[::-1]}),
}

CHINESE = {
    "spaces.txt": "王明  在\u3000北京\n\n很 大\n",
    "classes.txt": "王明/nr 在/p 北京/ns\n很/d 大/a\n",
    "daily.txt": "[王明/nr 在/p]nt 北京\n很/d 大/a\n",
    "tags.txt": "王 B\n明 E\n在 S\n北 B\n京 E\n\n很 S\n大 S\n",
    "digits.conll": "王0\tB-PER\n明1\tI-PER\n在0\tO\n北0\tB-LOC\n京1\tI-LOC\n\n很0\tO\n大0\tO\n",
    "words.conll": "王明 PROPN\n在 ADP\n北京 PROPN\n\n很 ADV\n大 ADJ\n",
    "ud.conllu": "".join(
        "".join(f"{at}\t{word}" + "\t_" * 8 + "\n" for at, word in enumerate(words.split(), 1)) + "\n"
        for words in ("王明 在 北京", "很 大")
    ),
    "lists.jsonl": '{"tokens": ["王明", "在", "北京"]}\n{"tokens": ["很", "大"]}\n',
}


def read(folder, name, text, *args, **options):
    (folder / name).write_text(text, encoding="utf-8", newline="")
    return load_corpus(folder / name, *args, **options)


@pytest.mark.parametrize("name", PROPOSITIONS)
def test_propositions_are_the_same_in_every_layout(name, tmp_path):
    corpus = read(tmp_path, name, PROPOSITIONS[name], ROLES)
    assert corpus.to_list() == [{"tokens": WORDS, "predicates": [2, 4], "roles": SPANS, "document_id": 0}]


def test_roles_on_head_words_are_spans_of_one_word(tmp_path):
    assert read(tmp_path, "heads.txt", "big _\ncats A0\nsleep V\n", ROLES)[0]["roles"] == [["O", "B-A0", "O"]]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_clusters_are_the_same_in_every_layout(name, tmp_path):
    assert read(tmp_path, name, DOCUMENTS[name], COREFERENCE).to_list() == [
        {"sentences": SENTENCES, "clusters": CLUSTERS}
    ]


def test_each_file_of_a_folder_and_each_part_is_a_document(tmp_path):
    (tmp_path / "a.conll").write_text(MARKED + "\n" + MARKED.replace("d 0", "d 1"))
    (tmp_path / "b.conll").write_text(MARKED)
    (tmp_path / "README.md").write_text("Three documents")
    assert list(load_corpus(tmp_path, COREFERENCE)["clusters"]) == [CLUSTERS] * 3


@pytest.mark.parametrize(
    ("task", "text", "message"),
    [
        (ROLES, COLUMNS.replace("B-V O", "B-V"), "line 1: the rows of this sentence differ"),
        (ROLES, COLUMNS.replace("B-V O", "O O"), "does not mark its predicate"),
        (ROLES, "My corpus\n\n" + COLUMNS, "line 1 looks like a title"),
        (ROLES, "cats (ARG0*\nsleep (V*)\n", "do not nest"),
        (ROLES, "cats ARG0\nsleep B-V\n", "a column has 'ARG0'"),
        (ROLES, "- (A0*)\nsleep (V*)\n- *\n", "only the predicates"),
        (ROLES, "d cats (A0*)\nd sleep (V*)\nd . *\n", "'d' throughout"),
        (ROLES, "Ada B-PER\nran O\n", "no predicate with a role"),
        (ROLES, '{"tokens": ["a"], "predicates": [1], "roles": [["B-ARG0"]]}', "word's number, from 0"),
        (ROLES, "2 Anna saw Carl ||| B-ARG0 B-V B-ARG1\n", "V is on word 1"),
        (ROLES, "0 Run home ||| B-V B-ARG4\n ||| B-V\n", "line 2 does not begin with the number"),
        (ROLES, "1-2\tcan't" + "\t_" * 8 + "\n", "line 1: this sentence is not CoNLL-U"),
        (COREFERENCE, MARKED.replace("son 3)", "son -"), "line 3 opens a mention of '3' that is never closed"),
        (COREFERENCE, MARKED.replace("(3|", ""), "line 4 closes a mention"),
        (COREFERENCE, MARKED.replace("Ada (7)", "Ada 7"), r"as \(7\)"),
        (COREFERENCE, "My corpus\n" + MARKED, "line 1 is not a row"),
        (COREFERENCE, '{"sentences": [["a"]], "clusters": [[[0, 1]]]}', "from 0 to 0"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_is_explained(task, text, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path, "bad.txt", text, task)


def test_a_bad_sentence_of_roles_or_a_whole_document_of_clusters_is_skipped(tmp_path):
    text = "\n".join([COLUMNS, COLUMNS.replace("B-V O", "B-V"), COLUMNS])
    assert list(read(tmp_path, "a.txt", text, ROLES, skip_bad_rows=True)["roles"]) == [SPANS] * 2
    documents = [MARKED, MARKED.replace("son 3)", "son -"), MARKED.replace("d 0 0 Ada (7)", "Ada"), MARKED]
    text = "\n".join(each.replace("d 0", f"d {part}") for part, each in enumerate(documents))
    assert list(read(tmp_path, "b.txt", text, COREFERENCE, skip_bad_rows=True)["clusters"]) == [CLUSTERS] * 2


def test_the_real_corpora_have_their_published_sizes(data_dir):
    test = load_corpus(data_dir / "up_english_ewt/en_ewt-up-test.conllu.gz", ROLES)
    assert sum(map(len, test["predicates"])) == 4799
    novels = load_corpus(data_dir / "litbank_coref", COREFERENCE).to_dict()
    assert (len(novels["sentences"]), sum(map(len, chain(*novels["sentences"])))) == (100, 210_532)
    assert sum(map(len, chain(*novels["clusters"]))) == 29_103


@pytest.mark.parametrize("name", CHINESE)
def test_segmented_text_is_the_same_in_every_layout(name, tmp_path):
    corpus = read(tmp_path, name, CHINESE[name], segmentation=True)
    assert ["".join(tokens) for tokens in corpus["tokens"]] == ["王明在北京", "很大"]
    assert ["".join(tag[0] for tag in tags) for tags in corpus["tags"]] == ["BESBE", "SS"]


@pytest.mark.parametrize(
    ("text", "message"), [("王明在北京\n很大\n", "no spaces"), ("王 B-PER\n明 I-PER\n在 O\n", "where words end")]
)
def test_text_that_shows_no_words_is_refused(text, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path, "bad.txt", text, segmentation=True)


def test_entities_go_to_characters_from_words_and_from_position_digits(tmp_path):
    digits = load_corpus(write_weibo(tmp_path / "weibo"), split_characters=True)
    assert ["".join(tokens) for tokens in digits["tokens"]] == [text.replace(" ", "") for text in SEGMENTED]
    words = read(tmp_path, "words.conll", "王明 B-PER\n在 O\n北京 B-LOC\n工作 O\n", split_characters=True)
    assert words[0] == digits[0]


def test_extra_columns_follow_their_word_and_cannot_be_the_tags(tmp_path):
    text = "and/or C/C O\nAda NNP B-PER\n"
    assert read(tmp_path, "a.conll", text, feature_column_names=[2])[0]["tokens"] == ["and/or/C|C", "Ada/NNP"]
    with pytest.raises(UserError, match="holds the very tags"):
        read(tmp_path, "a.conll", text, feature_column_names=[3])


@pytest.mark.parametrize("summed", [False, True])
def test_tasks_get_their_shares_and_a_large_one_goes_on_in_the_next_epoch(summed):
    rows = TaskRows({name: Dataset.from_dict({"length": [3] * size}) for name, size in (("few", 8), ("many", 56))})
    steps, drawn = TaskSteps(rows, [1, 1], 4, 0, summed), []
    for epoch in range(2):
        steps.set_epoch(epoch)
        own = list(steps)
        assert len(own) == len(steps)
        assert {len({rows[row]["task"] for row in step}) for step in own} == {1 + summed}
        drawn += chain(*own)
    assert sorted(row for row in drawn if row < 8) == sorted([*range(8)] * 8)
    assert sorted([row for row in drawn if row >= 8][:56]) == [*range(8, 64)]
