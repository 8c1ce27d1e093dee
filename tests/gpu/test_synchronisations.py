"""The waits that `benchmarks/counters.py` counts without a GPU are those that CUDA reports."""

import warnings
from collections import Counter
from dataclasses import replace

import pytest
import torch

from benchmarks.counters import synchronisations
from benchmarks.device_costs import KINDS, training_step
from tests.conformance.cases import CASES

ON_CUDA = [case for case in CASES if case.device == "cuda" and case.auto_class in KINDS]


def reported_by_cuda(job):
    job()
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            job()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return [f"{each.filename}:{each.lineno}" for each in caught if "called a synchronizing" in str(each.message)]


@pytest.mark.parametrize("case", ON_CUDA, ids=lambda case: case.name)
def test_a_training_step_waits_as_often_as_on_the_stand_in(case):
    def step(case):
        model, tokenizer = case.build()
        batch = case.batch(tokenizer)
        return (lambda: training_step(model, batch)), model, batch

    real, counted = reported_by_cuda(step(case)[0]), synchronisations(*step(replace(case, device="cpu")))
    assert len(real) == len(counted), (Counter(real), Counter(counted))
