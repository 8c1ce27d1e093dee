"""The recurrent kernels beside torch's own layers, and their cache of word types."""

import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from torch import nn

from hf_reprlearn.nn import CharCNN, RecurrentStack, WordEmbedding
from hf_reprlearn.nn.kernel_weights import Blocks, WeightReader
from hf_reprlearn.ops.recurrence import Sequences, runner
from hf_reprlearn.ops.threads import Threads
from hf_reprlearn.text.characters import character_ids
from hf_reprlearn.text.word_types import numbered

VOCABULARY = 30


@pytest.fixture
def three_threads(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)


class Case:
    """Random blocks. A word is a number and some letters, and the number is its id."""

    def __init__(self, seed, cell="lstm", layers=1, directions=2, spelt=True, head=True):
        torch.manual_seed(seed)
        self.random = np.random.default_rng(seed)
        size, units, filters, outputs = self.random.integers(1, 70, 4).tolist()
        characters = CharCNN(3, filters, self.random.integers(1, 7, 2).tolist()) if spelt else None
        stack = RecurrentStack(size + 2 * filters * spelt, units * directions, layers, cell, directions == 2)
        self.blocks = Blocks(WordEmbedding(VOCABULARY, size), characters, stack)
        self.head = nn.Linear(units * directions, outputs) if head else None
        if spelt:
            nn.init.normal_(characters.embedding.weight)  # also the row that is read past a word's end
        self.runner, self.encoded = runner.Runner(Threads()), []

    def texts(self, count, longest=12):
        def word():
            return f"{self.random.integers(VOCABULARY)} {'aé' * self.random.integers(5)}"

        return [[word() for _ in range(length)] for length in self.random.integers(0, longest + 1, count)]

    def ids(self, words):
        return np.array([int(word.split()[0]) for word in words], np.int64), character_ids(words, 12)

    def run(self, texts, batch_tokens=4096):
        def encode(words):
            self.encoded += words
            return self.ids(words)

        keys, indices = numbered([word for text in texts for word in text])
        sequences = Sequences(keys, encode, None, indices, np.array([len(text) for text in texts], np.int64))
        return self.runner(WeightReader()(self.blocks, self.head), sequences, batch_tokens)

    @torch.no_grad()
    def expected(self, texts):
        """torch's layers on each text alone."""
        rows, (words, characters, stack) = [], self.blocks
        for text in filter(None, texts):
            ids, char_ids = (torch.from_numpy(each)[None] for each in self.ids(text))
            vectors = words(ids) if characters is None else torch.cat([words(ids), characters(char_ids)], dim=2)
            states = stack(vectors, torch.ones_like(ids, dtype=torch.bool))[-1][0]
            rows.append(states if self.head is None else self.head(states))
        return torch.cat(rows).numpy()

    def check(self, texts):
        np.testing.assert_allclose(self.run(texts), self.expected(texts), atol=5e-6, rtol=1e-5)


def shapes(cell):
    return [Case(seed, cell, 1 + seed % 3, 1 + seed % 2, spelt=seed % 4 < 3, head=seed < 5) for seed in range(8)]


@pytest.mark.parametrize("cell", ["lstm", "gru", "rnn"])
def test_the_kernels_give_what_torch_does(cell, three_threads):
    for case in shapes(cell):
        case.check(case.texts(25))


ELSEWHERE = """
import pickle, sys
import numpy as np
from hf_reprlearn.ops.recurrence import Sequences, runner, simd
assert simd.LANES == 8
for weights, keys, ids, indices, lengths, expected in pickle.load(sys.stdin.buffer):
    found = runner.Runner(runner.Threads())(weights, Sequences(keys, lambda _: ids, None, indices, lengths), 4096)
    np.testing.assert_allclose(found, expected, atol=5e-6, rtol=1e-5)
"""


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() != "AVX512", reason="the other tests run narrow vectors")
def test_so_they_do_with_the_registers_of_avx2():
    jobs = []
    for case in shapes("lstm") + shapes("gru"):
        texts, weights = case.texts(25), WeightReader()(case.blocks, case.head)
        keys, indices = numbered([word for text in texts for word in text])
        jobs.append((weights, keys, case.ids(keys), indices, np.array(list(map(len, texts))), case.expected(texts)))
    target = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    subprocess.run([sys.executable, "-c", ELSEWHERE], input=pickle.dumps(jobs), env=os.environ | target, check=True)


def test_tanh_is_exact_to_rounding_over_its_whole_range():
    points = torch.cat([torch.linspace(-12, 12, 4001), torch.tensor([1e-30, -1e30, 1e30, torch.inf, torch.nan])])
    words, stack = WordEmbedding(len(points), 1), RecurrentStack(1, 1, cell="rnn", bidirectional=False)
    words.weight.data[:, 0] = points
    for name, weight in stack.named_parameters():
        weight.data.fill_("weight_ih" in name)
    ids = np.arange(len(points))
    sequences = Sequences(list(map(str, ids)), lambda _: (ids, ids[:, None][:, :0]), None, ids, np.ones_like(ids))
    found = runner.Runner(Threads())(WeightReader()(Blocks(words, None, stack)), sequences, 4096)
    np.testing.assert_allclose(found[:, 0], points.double().tanh(), rtol=5e-7, equal_nan=True)


@pytest.mark.parametrize("layers", [1, 2])
def test_no_bit_depends_on_batch_mates_threads_or_the_cache(layers, monkeypatch):
    case = Case(0, layers=layers)
    texts = case.texts(120, longest=30)
    together = case.run(texts)
    assert np.array_equal(np.concatenate([case.run([text]) for text in texts]), together)
    assert np.array_equal(case.run(texts, batch_tokens=1), together)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    for cache_bytes in (2**30, 2**17, 1):
        monkeypatch.setattr(runner, "CACHE_BYTES", cache_bytes)
        case.runner = runner.Runner(Threads())
        assert np.array_equal(case.run(texts), together)


def test_a_full_cache_forgets_the_types_that_were_used_longest_ago(monkeypatch):
    monkeypatch.setattr(runner, "_MOST_TYPES", 4)
    case, long = Case(0), "7 " + "a" * 300
    for text in (["1", "2", "1"], ["3", "4"], ["1", "5"], ["1", "3", "4", "5"], ["2"], [long], [long]):
        case.check([text])
    assert case.encoded == ["1", "2", "3", "4", "5", "2", long, long]


def test_one_changed_number_in_any_weight_is_noticed():
    case = Case(1, layers=2)
    texts = [[f"{number} aé" for number in range(VOCABULARY)]]
    for weight in nn.ModuleList([*case.blocks, case.head]).parameters():
        before = case.run(texts)
        weight.data.view(-1)[-1 if weight is not case.blocks.characters.embedding.weight else 3 * 98] += 3
        case.check(texts)
        assert not np.array_equal(case.run(texts), before)


def test_a_call_that_fails_leaves_nothing_wrong_behind():
    case = Case(0)
    case.check([["1", "2"]])
    with pytest.raises(IndexError, match="out of range for a table of 30 rows"):
        case.run([["3", "30"]])
    case.check([["3", "2", "1"]])


def test_threads_share_a_runner(three_threads, monkeypatch):
    monkeypatch.setattr(runner, "_MOST_TYPES", 60)
    case = Case(2)
    jobs = [case.texts(20) for _ in range(4)]
    expected, found = [case.run(texts) for texts in jobs], {}

    def work(job):
        found[job] = [case.run(jobs[job]) for _ in range(10)]

    threads = [threading.Thread(target=work, args=[job]) for job in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert all(np.array_equal(each, expected[job]) for job in range(4) for each in found[job])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_forked_child_has_threads_and_a_cache_of_its_own(three_threads, monkeypatch):
    monkeypatch.setattr(runner, "_MOST_TYPES", 150)
    case = Case(3)
    texts = case.texts(100)
    expected = case.run(texts)
    if (child := os.fork()) == 0:
        try:
            is_right = np.array_equal(case.run(texts), expected) and threading.active_count() > 1
            case.run([[f"{number % VOCABULARY} {number}" for number in range(150)]])  # which replaces every row
            os._exit(0 if is_right else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert np.array_equal(case.run(texts), expected)


@pytest.mark.parametrize("allowed", [1, 3])
def test_as_many_threads_work_as_torch_may_use(allowed, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: allowed)
    meeting, seen = threading.Barrier(allowed, timeout=20), set()
    Threads().run(lambda: (seen.add(threading.get_ident()), meeting.wait()), most=8)
    assert len(seen) == allowed


def test_helpers_work_while_the_caller_does_something_else(three_threads):
    started, order = threading.Event(), []
    Threads().run(started.set, most=2, meanwhile=lambda: order.append((started.wait(20), threading.current_thread())))
    assert order == [(True, threading.current_thread())]


def test_a_helpers_error_reaches_the_caller(three_threads):
    meeting, caller = threading.Barrier(2, timeout=20), threading.get_ident()
    with pytest.raises(ZeroDivisionError):
        Threads().run(lambda: (meeting.wait(), 1 / (threading.get_ident() == caller)), most=2)
