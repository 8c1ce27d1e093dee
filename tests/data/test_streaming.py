import json
import random

import pytest
from datasets import Dataset, Features, Value

import hf_reprlearn
from hf_reprlearn.data import streaming
from hf_reprlearn.data.arrow import iter_rows, write_dataset
from hf_reprlearn.data.streaming import BlockCache, PoolSampler
from hf_reprlearn.tasks.tagging.data import DataArguments, TaggingReader
from tests.support import ROWS


@pytest.fixture(scope="module")
def numbered():
    lengths = random.Random(0).choices(range(1, 100), k=10_503)
    rows = ({"number": number, "length": length} for number, length in enumerate(lengths))
    return write_dataset(rows, Features(number=Value("int64"), length=Value("int64")))


def test_blocks_give_the_rows_of_a_stored_or_a_derived_data_set(numbered):
    for dataset in (numbered, numbered.select(range(5, 2500)), numbered.select([2001, 7, 7])):
        assert list(iter_rows(dataset)) == dataset.to_list()


def test_pools_visit_every_row_once_in_tight_batches_and_read_each_block_about_once(numbered, monkeypatch):
    monkeypatch.setattr(streaming, "POOL_BLOCKS", 2)
    sampler = PoolSampler(numbered, "length", 7, seed=1)
    order = list(sampler)
    assert sorted(order) == list(range(len(numbered)))
    assert list(sampler) == order
    sampler.set_epoch(1)
    assert {index // 1000 for index in list(sampler)[:500]} != {index // 1000 for index in order[:500]}

    reads, read_block = [], streaming.read_block
    monkeypatch.setattr(streaming, "read_block", lambda *args: reads.append(args) or read_block(*args))
    cache = BlockCache(numbered)
    rows = [cache[index] for index in order]
    assert [row["number"] for row in rows] == order
    assert len(cache.blocks) <= 4
    assert len(reads) <= 2 * 11
    lengths = [row["length"] for row in rows]
    assert 7 * sum(max(lengths[start : start + 7]) for start in range(0, len(rows), 7)) < 1.15 * sum(lengths)


def test_a_streamed_hub_data_set_is_read_like_a_downloaded_one(tmp_path):
    (tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, ROWS * 5)))
    whole, streamed = (
        TaggingReader(DataArguments(dataset_name=str(tmp_path), streaming=x)).load_splits(0) for x in (False, True)
    )
    assert streamed.train.to_list() == whole.train.to_list()
    assert streamed.description == whole.description


def test_streamed_training_learns_from_an_iterable_data_set(tmp_path):
    data = {
        "train_dataset": Dataset.from_list(ROWS * 40).to_iterable_dataset(),
        "eval_dataset": Dataset.from_list(ROWS),
    }
    run = hf_reprlearn.train("quickstart", **data, streaming=True, num_train_epochs=6, output_dir=tmp_path)
    assert (run.results["steps"], run.results["metrics"]["validation"]["f1"]) == (60, 1)
