import csv
import functools
import os

import pytest

import hf_reprlearn
from tests import overheads
from tests.document_support import pretrain
from tests.loopback_hub import LoopbackHub
from tests.support import ROWS, STOCK_ENCODERS, save_stock, write_conll
from tests.translation_support import learn
from tests.workers import new_interpreter


def pytest_configure():
    overheads.cut()
    # On a GPU, float32 is to mean float32: cuDNN would round to 10 bits. And cuBLAS is to repeat its results.
    os.environ.update(NVIDIA_TF32_OVERRIDE="0", CUBLAS_WORKSPACE_CONFIG=":4096:8")


def pytest_runtest_logstart():
    overheads.sweep()


@pytest.fixture(scope="session")
def data_dir(pytestconfig):
    """The folder of real corpora."""
    if not os.environ.get("REPRLEARN_DATA_DIR"):
        pytest.skip("needs real corpora: set REPRLEARN_DATA_DIR")
    return (pytestconfig.invocation_params.dir / os.environ["REPRLEARN_DATA_DIR"]).resolve()  # tests change folders


@pytest.fixture(scope="session")
def hub():
    """Permission to download models."""
    if os.environ.get("REPRLEARN_HUB_TESTS") != "1":
        pytest.skip("downloads a model: set REPRLEARN_HUB_TESTS=1")


@pytest.fixture(scope="session")
def stock_folders(tmp_path_factory):
    """Folders of tiny random BERT, DistilBERT and RoBERTa encoders."""
    return {kind: save_stock(kind, tmp_path_factory.mktemp(kind)) for kind in STOCK_ENCODERS}


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder and the return value of a run that has learnt `ROWS` by heart. Tests only read them."""
    root = tmp_path_factory.mktemp("trained")
    data = write_conll(root / "data.conll", ROWS * 8)
    run = hf_reprlearn.train(
        "quickstart",
        train_file=data,
        validation_file=data,
        test_file=data,
        output_dir=root / "out",
        num_train_epochs=8,
        per_device_train_batch_size=4,
        metric_for_best_model="loss",
    )
    return root / "out", run


@pytest.fixture(scope="session")
def translator(tmp_path_factory):
    """Likewise for a translator that has learnt the toy language of `pair_rows`."""
    folder = tmp_path_factory.mktemp("translator")
    shape = {"max_vocab_size": 320, "embedding_size": 32, "hidden_size": 48, "dropout": 0.1}
    steps = {"max_steps": 200, "max_tokens_per_batch": 200, "learning_rate": 0.01, "eval_steps": 200}
    return folder, learn("multi30k/bahdanau", folder, **shape, **steps)


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory):
    """Gives the folder and the return value of a recipe that has learnt the toy language of `documents`."""

    @functools.cache
    def run(recipe):
        folder = tmp_path_factory.mktemp("pretrained")
        steps = (
            {"max_steps": 200, "learning_rate": 0.015} if "bert" in recipe else {"max_steps": 80, "learning_rate": 0.03}
        )
        return folder / "out", pretrain(recipe, folder, **steps)

    return run


@pytest.fixture(scope="session")
def _running_hub(tmp_path_factory):
    with LoopbackHub() as server, new_interpreter(server.environment(tmp_path_factory.mktemp("home"))) as client:
        server.client = client
        yield server
        server.shutdown()


@pytest.fixture
def loopback_hub(_running_hub):
    """An empty Hub. Its `client` calls a function in a process whose `huggingface_hub` is logged in to it."""
    _running_hub.reset()
    return _running_hub


@pytest.fixture
def default_csv_limit():
    """The limit belongs to the process, so an earlier test may have raised it."""
    before = csv.field_size_limit(131_072)
    yield
    csv.field_size_limit(before)


@pytest.fixture
def small(tmp_path):
    """Overrides that give any recipe a few sentences and a new output folder."""
    data = write_conll(tmp_path / "data.conll", ROWS * 4)
    return {"train_file": data, "validation_file": data, "output_dir": tmp_path / "out", "num_train_epochs": 1}
