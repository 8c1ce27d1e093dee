"""Small questions whose answer follows the word that they ask about, and small runs on them."""

import random

from datasets import Dataset

import hf_reprlearn
from hf_reprlearn.training.recipe.catalogue import read_recipe
from tests.support import POSITIONS
from tests.vector_support import TOPICS

TINY = {"word_vectors": None, "embedding_size": 16, "char_num_filters": 4, "hidden_size": 16}


def question_rows(count=160, seed=0, unanswerable=0.0):
    generator, rows = random.Random(seed), []
    for number in range(count):
        asked, *others = generator.sample([*TOPICS[0], *TOPICS[1]], 4)
        keys = generator.sample(others if generator.random() < unanswerable else [asked, *others[1:]], 3)
        values = generator.sample(TOPICS[2], 3)
        context = " ".join(f"{key} {value}." for key, value in zip(keys, values, strict=True))
        texts = [values[keys.index(asked)]] if asked in keys else []
        answers = {"text": texts, "answer_start": [context.index(f" {text}.") + 1 for text in texts]}
        rows.append({"id": f"q{number}", "title": "", "context": context, "question": f"{asked}?", "answers": answers})
    return rows


def shrunken(name, stock_folders):
    if "model_name_or_path" in read_recipe(name).values:
        return {"model_name_or_path": stock_folders["bert"], "max_seq_length": POSITIONS}
    return TINY


def learn(name, folder, unanswerable=0.0, **overrides):
    data = {
        f"{split}_dataset": Dataset.from_list(question_rows(count, seed, unanswerable))
        for seed, (split, count) in enumerate([("train", 160), ("eval", 40), ("test", 40)])
    }
    return hf_reprlearn.train(name, output_dir=folder, **data | {"per_device_train_batch_size": 16} | overrides)
