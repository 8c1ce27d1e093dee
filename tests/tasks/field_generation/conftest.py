import pytest
from datasets import Dataset

import hf_reprlearn
from tests.field_support import FIELDS, news, save_gpt2


@pytest.fixture(scope="session")
def gpt2(tmp_path_factory):
    return save_gpt2(tmp_path_factory.mktemp("gpt2"))


@pytest.fixture(scope="session")
def generator(gpt2, tmp_path_factory):
    """The folder of a model that has learnt `news`. Tests only read it."""
    hf_reprlearn.train(
        "grover/generator",
        model_name_or_path=gpt2,
        train_dataset=Dataset.from_list(news(800)),
        eval_dataset=Dataset.from_list(news(10, seed=1)),
        field_names=FIELDS,
        output_dir=(folder := tmp_path_factory.mktemp("generator")),
        **{"block_size": 32, "learning_rate": 0.01, "per_device_train_batch_size": 16, "num_train_epochs": 3},
    )
    return folder
