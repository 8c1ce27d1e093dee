import json

import pytest

from hf_reprlearn import UserError, load_corpus
from hf_reprlearn.analysis.task_detection import TEXTS, WORDS, load_labelled, recognise_task
from tests.support import ROWS

FILES = {
    "a.conll": ("-DOCSTART- O\n\nAda B-PER\nsang O\n\nRain O\n", WORDS),
    "classes.txt": ("\n\nAda\tPROPN\r\nsang\tVERB\r\n\r\nRain\tNOUN\r\n", WORDS),
    "header.tsv": ("text\tlabel\nAda\tb-per\nsang\to\n\nRain\to\n", WORDS),
    "words.csv": ("word;tag\nAda;B-PER\nsang;O\n;\nRain;O\n", WORDS),
    "numbered.csv": ("sentence,word,label\n1,Ada,PROPN\n1,sang,VERB\n2,Rain,NOUN\n", WORDS),
    "gaps.csv": ("text,label\na fine film,B-movie\n\nso very dull,O\n", TEXTS),
    "ud.txt": ("# text = Rain\n1\tRain\train\tNOUN\t_\t_\t0\troot\t_\t_\n", WORDS),
    "tags.jsonl": ("\n".join(map(json.dumps, ROWS)), WORDS),
    "lists.csv": ('tokens,tags\n"[""Ada"", ""sang""]","[""B-PER"", ""O""]"\n', WORDS),
    "texts.jsonl": (json.dumps({"text": "a b", "tokens": ["a", "b"], "label": "x"}), TEXTS),
    "texts.json": (json.dumps([{"text": "a b", "label": "x"}]), TEXTS),
    "texts.CSV": ("text,label\na,b\n", TEXTS),
    "gaps.tsv": ("text\tlabel\na fine film\tgood\n\nso very dull\tbad\n", TEXTS),
    "headless.tsv": ("a fine film\tgood\n\nso very dull\tbad\n", TEXTS),
    "words.tsv": ("text\tlabel\nfine\tgood\ndull\tbad\n", TEXTS),
    "commas.txt": ("text;label\na fine film;good\n\ndull;bad\nnot my kind of film;bad\n", TEXTS),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_shows_its_task(name, tmp_path):
    (tmp_path / name).write_text(FILES[name][0], encoding="utf-8-sig", newline="")
    assert recognise_task(None, {"train_file": tmp_path / name}) is FILES[name][1]


def test_a_benchmark_a_folder_or_a_flag_shows_it_too(tmp_path):
    (tmp_path / "train.txt").write_text(FILES["a.conll"][0])
    assert recognise_task(None, {"data_dir": tmp_path}) is WORDS
    assert recognise_task(None, {"dataset_name": "conll2003"}) is WORDS
    assert recognise_task(None, {"dataset_name": "sst5"}) is TEXTS
    assert recognise_task(None, {"train_file": "-", "text_column_names": "review"}) is TEXTS
    assert recognise_task("ner", {}) is WORDS


def test_what_is_ambiguous_asks_for_the_task(tmp_path):
    (tmp_path / "a.tsv").write_text("Text\tLabel\nfine\tgood\n\ndull\tbad\n")
    for options in ({"train_file": tmp_path / "a.tsv"}, {"train_file": "-"}, {"dataset_name": "someone/data"}):
        with pytest.raises(UserError, match="Pass --task"):
            recognise_task(None, options)


def test_a_training_file_beside_a_training_data_set_is_refused(small):
    given = {"train_file": small["train_file"], "train_dataset": load_corpus(small["train_file"])}
    with pytest.raises(UserError, match="--train_file and your own training data are both given"):
        load_labelled(WORDS, given, 0)
