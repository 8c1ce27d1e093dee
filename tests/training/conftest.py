import pytest

from tests.support import ROWS, write_conll


@pytest.fixture
def small(tmp_path):
    """Overrides that give any recipe a few sentences and a new output folder."""
    data = write_conll(tmp_path / "data.conll", ROWS * 4)
    return {"train_file": data, "validation_file": data, "output_dir": tmp_path / "out", "num_train_epochs": 1}
