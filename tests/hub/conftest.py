import shutil

import pytest

from tests.support import ROWS, write_conll
from tests.workers import command


@pytest.fixture
def reprlearn(loopback_hub):
    def run(*argv, status=0, **variables):
        code, out, err = loopback_hub.client(command, *argv, **variables)
        assert code == status, err
        assert "hf_loopback" not in out + err
        return out, err

    return run


@pytest.fixture
def training(tmp_path):
    data = write_conll(tmp_path / "data.conll", ROWS * 5)
    return ["train", "quickstart", "--train_file", data, "--max_steps", 2, "--output_dir", tmp_path / "mine"]


@pytest.fixture
def folder(trained, tmp_path):
    """A copy of the trained tagger's folder, for a test to change."""
    return shutil.copytree(trained[0], tmp_path / "model")
