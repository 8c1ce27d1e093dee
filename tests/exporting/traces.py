"""Tracing a model once for all the tests that export it again to check something other than the tracing."""

import contextlib
import hashlib
from unittest import mock

_TRACES = {}


@contextlib.contextmanager
def remembered():
    """Reuse the graph of equal weights, inputs and outputs. Each export still checks its graph against its model."""
    import onnx  # only now, or every process that a test starts would import the exporter too

    from hf_reprlearn.exporting import graph

    trace = graph.trace

    def once(model, forward, example, outputs):
        digest = hashlib.sha256(repr((type(model), outputs)).encode())
        for name, values in (*model.state_dict().items(), *example.items()):
            digest.update(f"{name}{values.shape}".encode() + values.numpy().tobytes())
        if (key := digest.digest()) not in _TRACES:
            _TRACES[key] = trace(model, forward, example, outputs).SerializeToString()
        return onnx.ModelProto.FromString(_TRACES[key])

    with mock.patch.object(graph, "trace", once):
        yield
