"""Batches that are prepared ahead are those that the collator gives one at a time."""

from pathlib import Path

import pytest
import torch
from accelerate import skip_first_batches
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import TaggingCollator
from hf_reprlearn.training.loop import ahead
from tests.support import LABELS, ROWS


class OneAtATime(TaggingCollator):
    def __call__(self, rows):
        return super().__call__(rows) | {"is_own": True}


@pytest.mark.parametrize("settings", [{}, {"per_device_train_batch_size": 7, "train_sampling_strategy": "random"}])
def test_a_loader_gives_the_same_batches(settings, monkeypatch, tmp_path):
    monkeypatch.setattr(ahead, "ROWS_AHEAD", 30)
    trainer = hf_reprlearn.build_trainer("quickstart", output_dir=tmp_path, max_train_samples=150, **settings)
    loader, collator = trainer.get_train_dataloader(), trainer.data_collator
    assert isinstance(loader.dataset, ahead.PreparedBatches)
    trainer.data_collator = OneAtATime(collator.tokenizer, list(trainer.model.config.id2label.values()))
    expected = list(trainer.get_train_dataloader())
    assert all(batch.pop("is_own") for batch in expected) and len(loader) == len(expected) > 4
    torch.testing.assert_close(list(loader), expected)
    torch.testing.assert_close(list(skip_first_batches(loader, 3)), expected[3:])


def test_empty_and_repeated_batches_keep_their_places():
    calls, order = [], [[0, 1], [], [2], [0, 1], [], [3]]
    rows = Dataset.from_dict({"number": range(4)})

    def collate_many(batches):
        calls.append(len(batches))
        return [[row["number"] for row in batch] for batch in batches]

    prepared = ahead.PreparedBatches(rows, collate_many, list)
    assert list(map(prepared.__getitems__, ahead.WithUpcoming(order))) == order
    assert calls == [4, 2]


@pytest.mark.parametrize("name", ["FastTextModel", "CompositeForTokenClassification"])
def test_ngrams_and_pieces_are_padded_to_their_own_batch(name):
    tokenizer = hf_reprlearn.WordTokenizer.from_pretrained(Path(__file__).parents[1] / "stored/format-1" / name)
    collator = TaggingCollator(tokenizer, LABELS)
    batches = [ROWS[:2], [{"tokens": ["Zq"], "tags": ["O"]}], [{"tokens": ["Unheardofplaces", "."], "tags": ["O"] * 2}]]
    torch.testing.assert_close(collator.collate_many(batches), list(map(collator, batches)))
