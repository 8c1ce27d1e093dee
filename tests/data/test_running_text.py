import gzip
import random
from collections import Counter

import numpy as np
import pytest

from hf_reprlearn import UserError
from hf_reprlearn.data import running_text
from hf_reprlearn.data.record_file import RecordFile
from hf_reprlearn.data.running_text import TOKEN, RunningText, files_in, text_of_files, text_of_rows
from hf_reprlearn.tasks.word_vectors.cooccurrences import RandomPairs, count_cooccurrences
from hf_reprlearn.tasks.word_vectors.token_rows import TokenRows, VectorsCollator
from hf_reprlearn.text.words import LOCAL_WORD_PATTERN, SPACE_PATTERN, split_words


def sentences(blocks, pattern=LOCAL_WORD_PATTERN, **options):
    text = RunningText(blocks, pattern, **options)
    words = ["\n", *text.counts]
    ids = [index for block in text.encode(words.index, 0).blocks(7) for index in block["input_ids"]]
    found = [line.split() for line in " ".join(words[index] for index in ids).splitlines()]
    assert text.counts == Counter(word for line in found for word in line)
    assert (text.num_sentences, text.num_words) == (len(found), sum(map(len, found)))
    return found


def test_the_words_are_the_tokenizers_wherever_the_blocks_end(monkeypatch):
    monkeypatch.setattr(running_text, "_BLOCK", 5)
    monkeypatch.setattr(running_text, "_CHUNKS_REMEMBERED", 4)
    generator = random.Random(0)
    parts = ["Mr.", "don't", "3.5", "é", "a1", "B", ",", "語", " ", " ", "\u00a0", "\n", "\n\n"]
    blocks = [" " + "".join(generator.choices(parts, k=6)) for _ in range(200)]
    lines = [split_words(line, LOCAL_WORD_PATTERN).words for line in "".join(blocks).split("\n")]
    assert sentences(blocks) == list(filter(None, lines))


def test_lines_paragraphs_and_limits():
    text = ["a, b\nc\n \t\nd e\n\n\n"]
    assert sentences(text) == [["a", ",", "b"], ["c"], ["d", "e"]]
    assert sentences(text, SPACE_PATTERN, join_lines=True) == [["a,", "b", "c"], ["d", "e"]]
    assert sentences(text, max_sentences=2) == [["a", ",", "b"], ["c"]]


def test_a_folder_gives_its_texts_in_order_and_none_runs_into_the_next(tmp_path):
    (tmp_path / "b" / ".git").mkdir(parents=True)
    (tmp_path / "b" / "two.txt.gz").write_bytes(gzip.compress("\ufeffc\r\nd".encode()))
    for name, text in {"a.txt": "a b", "README.md": "no", ".DS_Store": "\0", "b/.git/HEAD": "no"}.items():
        (tmp_path / name).write_text(text)
    assert sentences(text_of_files(files_in(tmp_path), None), join_lines=True) == [["a", "b"], ["c", "d"]]
    (tmp_path / "c.jsonl").write_text('{"text": "e"}')
    assert sentences(text_of_files(files_in(tmp_path), None), join_lines=True) == [["a", "b"], ["c", "d"], ["e"]]
    (tmp_path / "d.conll").write_text("f O")
    with pytest.raises(UserError, match=r"d.conll is named like tagged words"):
        sentences(text_of_files(files_in(tmp_path), None))


def test_rows_give_their_text_or_their_words():
    assert sentences(text_of_rows([{"text": "a b"}, {"text": None}, {"text": "c"}], None, "x")) == [["a", "b"], ["c"]]
    assert sentences(text_of_rows([{"tokens": ["a", "b"]}], None, "x")) == [["a", "b"]]
    with pytest.raises(UserError, match="no column 'text', only body"):
        sentences(text_of_rows([{"body": "a"}], None, "x"))
    with pytest.raises(UserError, match="row 1: 'body' is not text"):
        sentences(text_of_rows([{"body": 3}], "body", "x"))


def stored(ids):
    tokens = RecordFile(TOKEN)
    tokens.append(np.asarray(ids, np.int32).view(TOKEN))
    return tokens


@pytest.mark.parametrize(("window", "pairs_in_memory"), [(1, 10**6), (4, 10**6), (4, 50), (7, 20)])
def test_cooccurrences_equal_a_plain_count_however_little_fits_in_memory(window, pairs_in_memory):
    ids = np.random.default_rng(window).integers(0, 9, 301).tolist()
    expected = Counter()
    for place, word in enumerate(ids):
        for distance, other in enumerate(ids[place + 1 : place + 1 + window], 1):
            if 2 in (word, other):
                break
            expected[word, other] += 1 / distance
            expected[other, word] += 1 / distance
    pairs = count_cooccurrences(stored(ids), 9, 2, window, 0, pairs_in_memory=pairs_in_memory)
    records = pairs.read([0], len(pairs))[0].tolist()
    assert len(records) == len(expected)
    assert {(i, j): count for i, j, count in records} == pytest.approx(expected)
    assert records != sorted(records)


def test_random_pairs_add_a_tenth_each_way_in_proportion_to_their_weights():
    weights = np.array([0, 0, 0, 1, 2, 5.0])
    pairs = count_cooccurrences(stored([3, 4] * 500), 6, 2, 1, 0, RandomPairs(100_000, weights), pairs_in_memory=30_000)
    records, table = pairs.read([0], len(pairs))[0], np.zeros((6, 6))
    table[records["input_ids"], records["context_ids"]] = records["labels"]
    table[[3, 4], [4, 3]] -= 999
    assert table.sum() == pytest.approx(20_000)
    np.testing.assert_allclose(table, 20_000 * np.outer(weights, weights) / 64, rtol=0.1)


def test_subsampling_keeps_each_word_with_its_chance():
    text = RunningText(["a b\n" * 10_000], SPACE_PATTERN)
    (ids,) = text.encode({"a": 1, "b": 2}.get, 0, np.array([1, 0.2, 1])).blocks(10**6)
    np.testing.assert_allclose(np.bincount(ids["input_ids"]), [10_000, 2000, 10_000], rtol=0.06)


def test_rows_are_padded_and_the_file_goes_with_its_object():
    rows = TokenRows(stored([3, 4, 5, 6, 7]), 3)
    batch = VectorsCollator()(list(rows))
    assert batch["input_ids"].tolist() == [[3, 4, 5], [6, 7, 0]]
    assert batch["labels"].tolist() == [[3, 4, 5], [6, 7, -100]]
    path = rows.records.path
    assert path.exists()
    del rows
    assert not path.exists()
