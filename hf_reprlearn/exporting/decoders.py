"""A tagger's decoder as an ONNX graph, from `emissions` and the `chain` of tokens to `tags` and `probabilities`.

They are written in ONNX's own text, because tracing would unroll the loop over a sentence. `ops/chain/reference.py` has
the same recursions in Python.
"""

import numpy as np
import onnx
from onnx import numpy_helper

from hf_reprlearn.nn import CRF
from hf_reprlearn.nn.tagging import TokenSoftmax
from hf_reprlearn.runtime.calibration import Calibration
from hf_reprlearn.runtime.exported_tagger import CHAIN_OUTPUTS

OPSET = 20

_FORBIDDEN = -1e9  # finite, so that no difference of two is NaN

_GRAPH = """
<ir_version: 10, opset_import: ["" : {opset}]>
decoder (float[batch, length, {tags}] emissions, bool[batch, length] chain)
    => (int64[batch, length] tags, float[batch, length] probabilities{more_outputs})
    <int64[1] last = {{-1}}, int64 no_tag = {{-100}}, float nothing = {{0}}>
{{
    tempered = Div (emissions, temperature)
    {body}
    chosen = GatherElements <axis = -1> (marginals, path)
    tag = Squeeze (path, last)
    probability = Squeeze (chosen, last)
    tags = Where (chain, tag, no_tag)
    probabilities = Where (chain, probability, nothing)
    {more}
}}
"""

_SOFTMAX = """
    path = ArgMax <axis = -1> (emissions)
    marginals = Softmax (tempered)
"""

# One more state stands for both ends of the sentence. A token outside the chain leaves the state as it was. Each step
# is normalised, so that float32 keeps its precision in a text of any length. onnxruntime before 1.24 needs to be told
# the rank of a loop's outputs.
_CRF = """
    second = Constant <value_ints = [1]> ()
    one_more = Constant <value_ints = [0, 0, 0, 0, 0, 1]> ()
    scores = Pad (tempered, one_more)
    in_chain = Unsqueeze (chain, last)
    rows = Shape <end = 1> (emissions)
    batch_shape = Concat <axis = 0> (rows, second)
    first = Expand (opening, batch_shape)
    final = Expand (closing, batch_shape)

    # Viterbi's recursion and the forward one. Candidates are (batch, to, from).
    best_at_end, alpha_at_end, pointers, alphas = Scan <
        num_scan_inputs = 2, scan_input_axes = [1, 1],
        body = forward (best, alpha, score, is_real)
            => (float[?, ?] next_best, float[?, ?] next_alpha, int64[?, ?] pointer, float[?, ?] kept_alpha) {
            best_before = Unsqueeze (best, second)
            candidates = Add (best_before, into)
            pointer = ArgMax <axis = -1, keepdims = 0> (candidates)
            highest = ReduceMax <keepdims = 0> (candidates, last)
            best_here = Add (highest, score)
            new_best = LogSoftmax (best_here)
            next_best = Where (is_real, new_best, best)

            alpha_before = Unsqueeze (alpha, second)
            arriving = Add (alpha_before, into)
            arrived = ReduceLogSumExp <keepdims = 0> (arriving, last)
            alpha_here = Add (arrived, score)
            kept_alpha = LogSoftmax (alpha_here)
            next_alpha = Where (is_real, kept_alpha, alpha)
        }
    > (first, first, scores, in_chain)
    totals = Add (best_at_end, final)
    last_tag = ArgMax <axis = -1> (totals)

    # Following the pointers back, and the backward recursion.
    boundary, beta_at_start, path_by_step, joint_by_step = Scan <
        num_scan_inputs = 4, scan_input_axes = [1, 1, 0, 0],
        scan_input_directions = [1, 1, 1, 1], scan_output_directions = [1, 1],
        body = backward (tag_here, beta, own_score, is_kept, own_pointer, own_alpha)
            => (int64[?, ?] next_tag, float[?, ?] next_beta, int64[?, ?] step, float[?, ?] joint) {
            step = Identity (tag_here)
            tag_before = GatherElements <axis = 1> (own_pointer, tag_here)
            next_tag = Where (is_kept, tag_before, tag_here)

            joint = Add (own_alpha, beta)
            ahead = Add (own_score, beta)
            ahead_of_each = Unsqueeze (ahead, second)
            leaving = Add (ahead_of_each, out_of)
            left = ReduceLogSumExp <keepdims = 0> (leaving, last)
            new_beta = LogSoftmax (left)
            next_beta = Where (is_kept, new_beta, beta)
        }
    > (last_tag, final, scores, in_chain, pointers, alphas)
    path = Transpose <perm = [1, 0, 2]> (path_by_step)
    joints = Transpose <perm = [1, 0, 2]> (joint_by_step)
    marginals = Softmax (joints)
"""


# The fields of a `Chain`, without the CRF's one more state.
_CHAIN_OUTPUTS = ", float[batch, length, {tags}] {0}, float[batch, length, {tags}] {1}, double[{tags}, {tags}] {2}"
_CHAIN = """
    first_state = Constant <value_ints = [0]> ()
    end_state = Constant <value_ints = [{tags}]> ()
    forward_states = {forward}
    {0} = Slice (marginals, first_state, end_state, last)
    {1} = Slice (forward_states, first_state, end_state, last)
    {2} = Identity (factors)
"""


def decoder_graph(
    decoder: CRF | TokenSoftmax, num_tags: int, calibration: Calibration | None = None
) -> onnx.ModelProto:
    """Build the graph. Its `tags` are the best allowed path, or -100 outside the chain, with their marginals.

    All scores are divided by the temperature of a `calibration`. With its `whole_spans` there are `CHAIN_OUTPUTS` too.
    """
    calibration, is_crf = calibration or Calibration(), isinstance(decoder, CRF)
    forward = "Transpose <perm = [1, 0, 2]> (alphas)" if is_crf else "LogSoftmax (tempered)"
    more_outputs, more = (
        text.format(*CHAIN_OUTPUTS, tags=num_tags, forward=forward) * calibration.whole_spans
        for text in (_CHAIN_OUTPUTS, _CHAIN)
    )
    body = _CRF if is_crf else _SOFTMAX
    model = onnx.parser.parse_model(
        _GRAPH.format(opset=OPSET, tags=num_tags, body=body, more=more, more_outputs=more_outputs)
    )
    constants = {"temperature": np.array(calibration.temperature, np.float32)}
    transitions = np.zeros((num_tags, num_tags))
    if isinstance(decoder, CRF):
        table = np.zeros((num_tags + 1, num_tags + 1), np.float32)  # (from, to), as `allowed` is
        for place, scores in (
            (np.s_[:-1, :-1], decoder.transitions),
            (np.s_[-1, :-1], decoder.start_transitions),
            (np.s_[:-1, -1], decoder.end_transitions),
        ):
            table[place] = scores.detach().numpy() / calibration.temperature
        if decoder.allowed is not None:
            table[~decoder.allowed] = _FORBIDDEN
        opening, closing = np.full(num_tags + 1, _FORBIDDEN, np.float32), table[:, -1].copy()
        opening[-1], table[:, -1] = 0, _FORBIDDEN
        constants |= {"opening": opening, "closing": closing, "out_of": table, "into": table.T}
        transitions[:] = table[:-1, :-1]
    if calibration.whole_spans:
        constants["factors"] = np.exp(transitions - transitions.max())
    model.graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in constants.items())
    return model
