import csv

import pytest


@pytest.fixture
def default_csv_limit():
    """The limit belongs to the process, so an earlier test may have raised it."""
    before = csv.field_size_limit(131_072)
    yield
    csv.field_size_limit(before)
