"""A toy language for pretraining, in which a sentence's subject fixes its last word."""

import random

import hf_reprlearn
from hf_reprlearn.training.recipe.catalogue import read_recipe

HOMES = {"Ada": "Lisbon", "Zoë": "Paris", "Omar": "Cairo", "Mei": "Tokyo"}
_TINY = {"embedding_size": 16, "hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_sampled": 8}


def documents(count=40, seed=0):
    """Each is about one person."""
    draws = random.Random(seed)
    verbs = ["lives in", "works in", "flew to"]
    names = [draws.choice(list(HOMES)) for _ in range(count)]
    return [[f"{name} {draws.choice(verbs)} {HOMES[name]} ." for _ in range(4)] for name in names]


def write_documents(path, texts):
    path.write_text("\n\n".join(map("\n".join, texts)) + "\n", encoding="utf-8")
    return path


def pretrain(recipe, folder, **overrides):
    """Run a recipe on the toy language, with a tiny model and no noise."""
    values = read_recipe(recipe).values
    folder.mkdir(exist_ok=True)
    settings = {key: value for key, value in _TINY.items() if key in values}
    if "model_name_or_path" not in values:
        settings |= {"max_vocab_size": 300, "num_hidden_layers": 1}
        settings |= {key: 0 for key in values if key.endswith("dropout")}
    if values.get("model_type") == "elmo":
        settings |= {"char_kernel_sizes": [2, 3], "char_filter_counts": [8, 8], "dropout": 0}
    settings |= {
        "train_file": write_documents(folder / "train.txt", documents()),
        "validation_file": write_documents(folder / "valid.txt", documents(10, seed=1)),
        "output_dir": folder / "out",
        "block_size": 16,
        "per_device_train_batch_size": 8,
        "max_steps": 2,
        "warmup_steps": 0,
        "eval_steps": 1000,
    }
    return hf_reprlearn.train(recipe, **settings | overrides)
