"""The published counts of real corpora, read from their original files."""

from collections import Counter
from itertools import chain

import pytest

from hf_reprlearn import load_corpus
from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.tagging.data import DataArguments, TaggingReader


def load(name, folder):
    splits = TaggingReader(DataArguments(dataset_name=name, data_dir=str(folder))).load_splits(seed=0)
    return splits, [splits.train, splits.validation, splits.test]


def values(dataset, column):
    return Counter(chain.from_iterable(iter_column(dataset, column)))


def test_conll2003(data_dir):
    _, parts = load("conll2003", data_dir / "conll2003")
    assert [len(part) for part in parts] == [14041, 3250, 3453]
    assert [values(part, "tokens").total() for part in parts] == [203621, 51362, 46435]
    # The files are IOB1, so one B- tag for each entity shows that they became BIO.
    assert [sum(n for tag, n in values(part, "tags").items() if tag[0] == "B") for part in parts] == [23499, 5942, 5648]
    assert [len(set(iter_column(part, "document_id"))) for part in parts] == [946, 216, 231]


def test_conll2000_holds_out_its_validation_data(data_dir):
    splits, (train, validation, test) = load("conll2000", data_dir / "conll2000")
    assert (len(train) + len(validation), len(validation), len(test)) == (8936, 894, 2012)
    assert sum(splits.description[split]["words"] for split in ("train", "validation")) == 211727
    assert splits.description["test"]["words"] == 47377


def test_wnut17_with_its_lone_tabs_and_hashtags(data_dir):
    _, parts = load("wnut17", data_dir / "wnut17")
    assert [len(part) for part in parts] == [3394, 1009, 1287]
    assert [values(part, "tokens").total() for part in parts] == [62730, 15733, 23394]


def test_ud_english_ewt(data_dir):
    splits, parts = load("ud-ewt", data_dir / "ud_english_ewt")
    assert [len(part) for part in parts] == [12544, 2001, 2077]
    assert len(splits.tags) == 17


def test_conllu_with_more_than_ten_columns(data_dir):
    assert len(load_corpus(next((data_dir / "up_english_ewt").glob("en_ewt-up-test.*")))) == 2077


@pytest.mark.parametrize(("split", "sentences"), [("train.gz", 1350), ("dev", 270), ("test", 270)])
def test_weibo(data_dir, split, sentences):
    corpus = load_corpus(data_dir / "weibo_ner" / f"weiboNER_2nd_conll.{split}")
    assert len(corpus) == sentences
    assert "B-PER.NAM" in values(corpus, "tags")


def test_the_first_weibo_release_is_not_utf8(data_dir):
    with pytest.raises(UserError, match=r"train\.gz, line \d+ is not UTF-8 text.*--encoding"):
        load_corpus(data_dir / "weibo_ner" / "weiboNER.conll.train.gz")


def count_spans(path, column):
    corpus = load_corpus(path, label_column_name=column)
    return corpus, sum(count for tag, count in values(corpus, "tags").items() if tag[0] == "B")


def test_germeval2014_has_two_layers(data_dir):
    path = data_dir / "germeval2014" / "germ.dev.iob2.gz"
    with pytest.raises(UserError, match="--label_column_name 2 or --label_column_name 3"):
        load_corpus(path)
    (corpus, outer), (_, inner) = count_spans(path, 2), count_spans(path, 3)
    assert (len(corpus), outer + inner, inner) == (2200, 2886, 212)


def test_litbank_entities_has_a_document_for_each_file(data_dir):
    corpus, spans = count_spans(data_dir / "litbank_entities", 2)
    assert (len(corpus), values(corpus, "tokens").total()) == (8562, 210532)
    assert len(set(iter_column(corpus, "document_id"))) == 100
    assert spans == 13912 - 1742 - 162 - 19  # all entities, less those in the next three columns
