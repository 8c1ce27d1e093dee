"""Parallel text: its files, its vocabulary and its batches."""

import csv
import gzip
import io
import json
import random

import numpy as np
import pytest
from datasets import Dataset
from transformers import AutoTokenizer

from hf_reprlearn import TokenBatchSampler, UserError, load_corpus, train_subword_tokenizer
from hf_reprlearn.tasks.translation.data import ParallelData, ParallelReader

PAIRS = [
    ('He said, "no".', "Er sagte: „nein“."),
    ('"Cats & dogs <3', "Katzen; Hunde"),
    ("A big house.", "Ein großes Haus."),
]
LANGUAGES = {"source_lang": "en", "target_lang": "de"}


def read(path, **options):
    return [tuple(row.values()) for row in load_corpus(path, "translation", **options)]


def lines(rows, end="\n"):
    return "".join(f"{row}{end}" for row in rows)


def tabbed(rows, end="\n"):
    return lines(map("\t".join, rows), end)


def spreadsheet(rows, delimiter):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def sgml(documents):
    return lines(
        f'<doc docid="{name}">\n<p>\n'
        + lines(f'<seg id="{n}">{text}</seg>' for n, text in enumerate(texts, 1))
        + "</p></doc>"
        for name, texts in documents
    )


TABLES = {
    "plain.tsv": tabbed(PAIRS),
    "windows.txt": "\ufeff" + tabbed([*PAIRS, ("", "")], "\r\n"),
    "titled.tsv": "My corpus\n\n" + tabbed([("German", "English"), *(pair[::-1] for pair in PAIRS)]),
    "only-titled.tsv": "My corpus\t\n\t\n" + tabbed(PAIRS),
    "wordy.csv": spreadsheet([("German (Germany)", "English words/sentences"), *(pair[::-1] for pair in PAIRS)], ","),
    "quoted.tsv": spreadsheet([("Source", "Target"), *PAIRS], "\t"),
    "commas.csv": spreadsheet([("id", "EN", "DE"), *((n, *pair) for n, pair in enumerate(PAIRS))], ","),
    "semicolons.csv": spreadsheet(PAIRS, ";"),
    "hub.jsonl": lines(json.dumps({"translation": {"de": de, "en": en}}) for en, de in PAIRS),
    "flat.jsonl": lines(json.dumps({"tgt": de, "src": en}) for en, de in PAIRS),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_table_gives_the_same_pairs(name, tmp_path):
    (tmp_path / name).write_bytes(TABLES[name].encode())
    assert read(tmp_path / name, **LANGUAGES) == PAIRS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", "a b\tc d\ne f\tg\th\n", "line 2 has 3 cells"),
        ("a.tsv", "1\ta b\tc d\n", "3 columns and no header"),
        ("a.tsv", "de\ten\na b\tc d\n", "which is the source"),
        ("a.tsv", "German text\tEnglish text\na b\tc d\n", "which is the source"),
        ("a.tsv", "left\tright\na b\tc d\n", "may be a header"),
        ("a.tsv", "1\ta b\n2\tc d\n", "column 1 has only numbers"),
        ("a.txt", "a, b\nc, d\n", "no tab"),
        ("a.jsonl", '{"translation": {"de": "a", "en": "b"}}', "which is the source"),
        ("a.jsonl", '{"source": "a", "target": ["b"]}', "one string"),
    ],
)
def test_an_unclear_table_is_refused(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize("names", [["de", "en"], [2, 1]])
def test_named_columns_must_be_in_the_named_languages(names, tmp_path):
    (tmp_path / "a.tsv").write_text(tabbed([("en", "de"), *PAIRS]), encoding="utf-8")
    assert read(tmp_path / "a.tsv", text_column_names=names, source_lang="de", target_lang="en")[0] == PAIRS[0][::-1]
    with pytest.raises(UserError, match="the source is to be in 'en', but its column is 'de'"):
        read(tmp_path / "a.tsv", text_column_names=names, **LANGUAGES)


def test_two_files_are_paired_by_line_feeds_alone(tmp_path):
    (tmp_path / "a.en").write_bytes("one\rtwo\u2028three\n\nfour\n\n\n".encode())
    (tmp_path / "a.de.gz").write_bytes(gzip.compress(b"eins\r\nleer\r\nvier"))
    expected = [("one two\u2028three", "eins"), ("", "leer"), ("four", "vier")]
    assert read(tmp_path / "a", **LANGUAGES) == read(tmp_path / "a.en", **LANGUAGES) == expected


def test_uneven_files_are_refused_with_both_counts_even_under_a_limit(tmp_path):
    (tmp_path / "a.en").write_text("a\n" * 1200)
    (tmp_path / "a.de").write_text("b\n" * 1199)
    with pytest.raises(UserError, match=r"1,200 lines, but .* has 1,199"):
        ParallelReader(ParallelData(train_file=str(tmp_path / "a"), max_train_samples=9, **LANGUAGES)).load_splits(
            0, {}
        )


def test_a_row_of_a_table_can_be_skipped_but_no_line_of_two_files(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"src": "a", "tgt": "b"}\n{"src": "c"}\n{"src": "d", "tgt": "e"}\n')
    assert read(tmp_path / "a.jsonl", skip_bad_rows=True) == [("a", "b"), ("d", "e")]
    (tmp_path / "a.en").write_text("a\nc\n")
    for content, message in [(b"b\n", "2 lines, but"), (b"\0\nb\n", "line 1"), (b"\xff\nb\n", "line 1")]:
        (tmp_path / "a.de").write_bytes(content)
        with pytest.raises(UserError, match=message) as refusal:
            read(tmp_path / "a", skip_bad_rows=True, **LANGUAGES)
        assert "--skip_bad_rows" not in str(refusal.value)


def test_sgml_is_paired_by_document_and_segment(tmp_path):
    sources, targets = zip(*PAIRS, strict=True)
    (tmp_path / "t-src.en.sgm").write_text(sgml([("x", sources[:2]), ("y", sources[2:])]), encoding="utf-8")
    (tmp_path / "t-ref.de.sgm").write_text(sgml([("y", targets[2:]), ("x", targets[:2])]), encoding="utf-8")
    assert read(tmp_path / "t-src.en.sgm", **LANGUAGES) == read(tmp_path / "t", **LANGUAGES) == PAIRS
    (tmp_path / "t-ref.de.sgm").write_text(sgml([("x", targets)]), encoding="utf-8")
    with pytest.raises(UserError, match="lacks segment 1 of document 'y'"):
        read(tmp_path / "t", **LANGUAGES)


def test_held_out_pairs_leave_training(tmp_path):
    (tmp_path / "a.tsv").write_text(tabbed((f"a {n}", f"b {n}") for n in range(100)))
    splits = ParallelReader(ParallelData(train_file=str(tmp_path / "a.tsv"))).load_splits(0, {})
    assert (len(splits.train), len({*splits.train["source"], *splits.validation["source"]})) == (95, 100)


@pytest.mark.parametrize("language", ["de", "fr"])
def test_newstest2014_from_the_sgml_equals_its_plain_text(language, data_dir):
    arguments = ParallelData(dataset_name="wmt14", data_dir=str(data_dir / "wmt/sgm"), target_lang=language)
    plain = read(data_dir / f"wmt/en-{language}/newstest2014", source_lang="en", target_lang=language)
    found = [(row["source"].split(), row["target"].split()) for row in ParallelReader(arguments).load_split("test")]
    assert len(found) == 3003
    assert found == [(source.split(), target.split()) for source, target in plain]


def test_wmt14_is_streamed_from_the_hub(monkeypatch):
    rows, calls = Dataset.from_list([{"translation": {"fr": fr, "en": en}} for en, fr in PAIRS]), []

    def load_dataset(*args, **kwargs):
        calls.append((*args, kwargs["streaming"]))
        return {split: rows.to_iterable_dataset() for split in ("train", "validation", "test")}

    monkeypatch.setattr("datasets.load_dataset", load_dataset)
    splits = ParallelReader(ParallelData(dataset_name="wmt14", source_lang="fr", max_train_samples=2)).load_splits(
        0, {}
    )
    assert calls == [("wmt/wmt14", "fr-en", True)]
    assert [(row["target"], row["source"]) for row in splits.train] == PAIRS[:2]


def test_any_text_comes_back_from_its_subwords(tmp_path):
    train_subword_tokenizer([text for pair in PAIRS for text in pair], 300, 1).save_pretrained(tmp_path)
    tokenizer, rng = AutoTokenizer.from_pretrained(tmp_path), random.Random(0)
    pieces = [*" \t\n\u00a0.,'aß語😀\u0301", "Haus", "</s>", "<pad>", " n't"]
    for text in ("".join(rng.choices(pieces, k=rng.randint(0, 9))) for _ in range(300)):
        assert tokenizer.decode(tokenizer(text)["input_ids"], skip_special_tokens=True) == text


@pytest.mark.parametrize("in_pools", [False, True])
def test_token_batches_are_full_within_their_limit_and_hold_each_example_once(in_pools):
    lengths = np.append(np.random.default_rng(0).integers(1, 60, 70_000), 900)
    sampler, epochs = TokenBatchSampler(lengths, 500, in_pools=in_pools), []
    for epoch in (0, 1, 0):
        sampler.set_epoch(epoch)
        epochs.append(batches := list(sampler))
        assert len(batches) == len(sampler) < 1.1 * lengths.sum() / 500
        assert np.array_equal(np.sort(np.concatenate(batches)), np.arange(len(lengths)))
        assert all(len(batch) * lengths[batch].max() <= 500 or len(batch) == 1 for batch in batches)
    assert epochs[0] == epochs[2] != epochs[1]


def test_a_pair_may_be_longer_than_the_csv_modules_own_limit(tmp_path, default_csv_limit):
    text = "word " * 30_000 + "end"
    (tmp_path / "long.csv").write_text(f"source,target\n{text},Ende\n")
    assert read(tmp_path / "long.csv") == [(text, "Ende")]
