import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real corpora."""
    if not os.environ.get("REPRLEARN_DATA_DIR"):
        pytest.skip("needs real corpora: set REPRLEARN_DATA_DIR")
    return Path(os.environ["REPRLEARN_DATA_DIR"]).resolve()


@pytest.fixture(scope="session")
def hub():
    """Permission to download models."""
    if os.environ.get("REPRLEARN_HUB_TESTS") != "1":
        pytest.skip("downloads a model: set REPRLEARN_HUB_TESTS=1")
