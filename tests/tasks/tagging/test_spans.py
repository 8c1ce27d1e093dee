"""The probability of a whole span beside the enumeration of all tag sequences, from the kernels and from ONNX."""

import itertools
from collections import Counter

import numpy as np
import onnxruntime
import pytest
import torch

from hf_reprlearn.exporting.decoders import decoder_graph
from hf_reprlearn.nn import CRF
from hf_reprlearn.nn.tagging import TokenSoftmax
from hf_reprlearn.runtime.calibration import Calibration
from hf_reprlearn.runtime.spans import Chain, Decoded, SpanReader, sentence_breaks
from hf_reprlearn.text.schemes import spans_from_tags, split_tag

BIO, BIOES = ["O", "B-X", "I-X", "B-Y", "I-Y"], ["O", "B-X", "I-X", "E-X", "S-X", "S-Y"]
LENGTHS = np.array([4, 1, 0, 3, 4, 2])


def random_case(kind, labels, scale):
    torch.manual_seed(len(labels))
    crf = CRF(len(labels), labels if kind == "constrained" else None).requires_grad_(False)
    for weights in crf.parameters() if kind != "softmax" else ():
        weights.normal_()
    emissions = scale * torch.randn(LENGTHS.sum(), len(labels))
    emissions[:, 1:3] += scale / 2  # for spans of several words
    return crf, TokenSoftmax() if kind == "softmax" else crf, emissions.numpy()


def enumerated(crf, labels, emissions, temperature, cut=None):
    """Return one sentence's best path, and the probability of every span. No span reaches over the `cut`."""
    paths = np.array(list(itertools.product(range(len(labels)), repeat=len(emissions))))
    table = np.zeros((len(labels) + 1,) * 2)
    table[:-1, :-1], table[-1, :-1], table[:-1, -1] = (each.numpy() for each in crf.parameters())
    table = table if crf.allowed is None else np.where(crf.allowed, table, -np.inf)
    closed = np.pad(paths, [(0, 0), (1, 1)], constant_values=-1)
    scores = emissions.astype(float)[range(len(emissions)), paths].sum(1) + table[closed[:, :-1], closed[:, 1:]].sum(1)
    totals, edges = Counter(), sorted({0, cut or 0, len(emissions)})
    for path, probability in zip(paths, torch.tensor(scores / temperature).softmax(0).tolist(), strict=True):
        for first, stop in itertools.pairwise(edges):
            for start, end, name in spans_from_tags([labels[tag] for tag in path[first:stop]]):
                totals[first + start, first + end, name] += probability
    return paths[scores.argmax()].tolist(), totals


def by_kernels(decoder, emissions, temperature):
    tags, *chain = decoder.decode_ragged(emissions, LENGTHS, temperature)
    return tags, Chain(*chain)


def by_onnx(decoder, emissions, temperature):
    graph = decoder_graph(decoder, emissions.shape[1], Calibration(temperature=temperature, whole_spans=True))
    mask = np.arange(LENGTHS.max()) < LENGTHS[:, None]
    padded = np.ones((*mask.shape, emissions.shape[1]), np.float32)
    padded[mask] = emissions
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    tags, _, marginals, log_forward, factors = session.run(None, {"emissions": padded, "chain": mask})
    return tags[mask], Chain(marginals[mask], np.exp(log_forward[mask], dtype=float), factors)


@pytest.mark.parametrize("decode", [by_kernels, by_onnx])
@pytest.mark.parametrize("labels", [BIO, BIOES], ids=["bio", "bioes"])
@pytest.mark.parametrize("kind", ["constrained", "free", "softmax"])
@pytest.mark.parametrize(("scale", "temperature"), [(1, 1), (3, 2.5), (60, 0.7)])  # the last needs log space
def test_a_spans_score_is_the_total_of_the_paths_that_have_it(decode, labels, kind, scale, temperature):
    crf, decoder, emissions = random_case(kind, labels, scale)
    tags, chain = decode(decoder, emissions, temperature)
    is_break, expected = sentence_breaks(LENGTHS), {}
    is_break[2] = True  # as at a space in word segmentation
    for first, stop in itertools.pairwise(np.unique([0, *LENGTHS.cumsum()])):
        best, totals = enumerated(crf, labels, emissions[first:stop], temperature, cut=2 if first == 0 else None)
        assert tags[first:stop].tolist() == best
        expected |= {(first + start, first + end, name): total for (start, end, name), total in totals.items()}
    firsts, stops, scores = SpanReader(labels)(Decoded(tags, None, chain), is_break, np.array(labels) != "O")
    spans = [(first, stop, split_tag(labels[tags[first]])[1]) for first, stop in zip(firsts, stops, strict=True)]
    assert len(spans) > 3
    assert scores.tolist() == pytest.approx([expected[span] for span in spans], abs=2e-5)
