"""The encoder-decoders, beside Marian, the papers' equations and enumeration."""

import itertools
import re

import pytest
import torch
from torch.testing import assert_close
from transformers import GenerationMixin, MarianConfig, MarianMTModel

from hf_reprlearn import UserError
from hf_reprlearn.nn.dropout import FastDropout
from hf_reprlearn.nn.positions import SinusoidalPositions
from hf_reprlearn.ops import dense
from hf_reprlearn.ops import vocabulary_loss as losses
from tests.translation_support import SHAPES, random_translator

every_shape = pytest.mark.parametrize("name", SHAPES)
IDS = torch.tensor([[3, 4, 5, 4, 2], [5, 2, 0, 0, 0], [4, 3, 2, 0, 0]])
SOURCES = {"input_ids": IDS, "attention_mask": (IDS > 0).long()}
LABELS = torch.tensor([[4, 2, -100, -100], [3, 3, 5, 2], [2, -100, -100, -100]])
MARIAN = {
    r"^model\.(shared|\w+\.embed_tokens)|^lm_head": "encoder.embedder.input_ids",
    r"^model\.encoder": "encoder.stack",
    r"^model\.": "",
    "self_attn_layer_norm": "around_attention.norm",
    "encoder_attn_layer_norm": "around_cross_attention.norm",
    "final_layer_norm": "around_feed_forward.norm",
    "self_attn": "attention",
    "encoder_attn": "cross_attention",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "output",
    "fc1": "feed_forward.0",
    "fc2": "feed_forward.2",
}


@torch.no_grad()
def test_the_transformer_equals_marian_with_the_same_weights():
    ours = random_translator("post-norm")
    sides = {"layers": 2, "attention_heads": 2, "ffn_dim": 16}
    shape = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sides.items()}
    ids = {"vocab_size": 12, "pad_token_id": 0, "decoder_start_token_id": 1, "eos_token_id": 2}
    config = MarianConfig(d_model=8, activation_function="relu", scale_embedding=True, **shape, **ids)
    peer = MarianMTModel(config).eval()
    peer.set_attn_implementation("eager")
    weights = ours.state_dict()
    for name, parameter in peer.named_parameters():
        if "embed_positions" in name:  # it has the sines first and then the cosines, where the paper alternates them
            parameter.copy_(torch.stack(parameter.chunk(2, dim=1), dim=2).flatten(1))
            continue
        for pattern, own in MARIAN.items():
            name = re.sub(pattern, own, name)
        parameter.copy_(weights.pop(name))
    assert not weights
    expected, actual = (model(**SOURCES, labels=LABELS, output_attentions=True) for model in (peer, ours))
    real = LABELS >= 0
    assert_close(actual.loss, expected.loss)
    assert_close(actual.logits[real], expected.logits[real], atol=1e-4, rtol=1e-4)
    assert_close(ours(**SOURCES, labels=LABELS).logits, actual.logits, atol=1e-4, rtol=1e-4)  # fused and plain
    for own, theirs in zip(actual.cross_attentions, expected.cross_attentions, strict=True):
        assert_close(own.transpose(1, 2)[real], theirs.transpose(1, 2)[real], atol=1e-4, rtol=1e-4)


def test_sinusoids_follow_the_paper_at_any_place():
    places = torch.tensor([0, 7, 900])
    angles = places[:, None].double() / 10000 ** (torch.arange(0, 8, 2) / 8)
    expected = torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1).float()
    assert_close(SinusoidalPositions(8)(places), expected, atol=1e-4, rtol=0)


def cell(layer, inputs, state):
    outputs, state = layer(inputs[None, None], state)
    return outputs[0, 0], state


@torch.no_grad()
def test_sutskever_is_one_lstm_that_reads_backwards_and_another_that_goes_on():
    model = random_translator("sutskever", bidirectional=False)
    vectors, states = model.get_input_embeddings().weight, [None, None]
    readers = [layer[0] for layer in model.encoder.recurrent.layers]
    for layers, tokens in ((readers, [2, 3, 4]), (model.decoder.layers, [1])):
        for token in tokens:
            top = vectors[token] * 6**0.5
            for number, layer in enumerate(layers):
                top, states[number] = cell(layer, top, states[number])
    assert_close(model(**SOURCES, labels=LABELS).logits[2, 0], vectors @ model.decoder.output(top))


@torch.no_grad()
@pytest.mark.parametrize("score", ["dot", "general", "concat"])
def test_luong_follows_its_equations(score):
    model = random_translator("dot", attention_score=score, num_hidden_layers=1)
    decoder, vectors, encoded = model.decoder, model.get_input_embeddings().weight, model.encoder(IDS[1:2, :2])
    source, attention, fed = encoded.last_hidden_state[0], decoder.attention, torch.zeros(6)
    state = tuple(part[None, None] for part in encoded.final_states[0, 0])
    scores = {
        "dot": lambda h, s: h @ s,
        "general": lambda h, s: h @ attention.key.weight @ s,
        "concat": lambda h, s: attention.energy.weight[0] @ (attention.query(h) + attention.key(s)).tanh(),
    }
    actual = model(**SOURCES, labels=LABELS, output_attentions=True)
    for step, token in enumerate([1, 3, 3, 5]):
        h, state = cell(decoder.layers[0], torch.cat([vectors[token] * 6**0.5, fed]), state)
        weights = torch.stack([scores[score](h, s) for s in source]).softmax(0)
        fed = decoder.output(torch.cat([weights @ source, h])).tanh()
        assert_close(actual.logits[1, step], vectors @ fed)
        assert_close(actual.cross_attentions[0][1, 0, step], torch.cat([weights, torch.zeros(3)]))


@torch.no_grad()
def test_bahdanau_follows_its_equations():
    model = random_translator("bahdanau")
    decoder, vectors, encoded = model.decoder, model.get_input_embeddings().weight, model.encoder(IDS[1:2, :2])
    source, attention = encoded.last_hidden_state[0], decoder.attention
    s = decoder.bridge(torch.cat([source[-1, :4], source[0, 4:]])).tanh()
    actual = model(**SOURCES, labels=LABELS).logits[1]
    for step, token in enumerate([1, 3, 3, 5]):
        word = vectors[token] * 6**0.5
        context = attention.energy((attention.query(s) + attention.key(source)).tanh())[:, 0].softmax(0) @ source
        s, _ = cell(decoder.layers[0], torch.cat([word, context]), s[None, None])
        assert_close(actual[step], vectors @ decoder.output(torch.cat([s, word, context])).view(2, -1).amax(0))


@every_shape
@pytest.mark.parametrize("search", [{}, {"num_beams": 3}, {"do_sample": True, "num_return_sequences": 2}], ids=str)
def test_cached_and_uncached_decoding_are_equal(name, search):
    model, found, widths = random_translator(name), [], set()
    options = {
        "max_length": 8,
        "min_length": 8,
        "return_dict_in_generate": True,
        "output_logits": True,
        "output_attentions": name == "pre-norm",
    }
    model.decoder.register_forward_pre_hook(lambda _, inputs: widths.add(inputs[0].size(1)))
    for use_cache in (True, False):
        torch.manual_seed(0)
        found.append(model.generate(**SOURCES, use_cache=use_cache, **options, **search))
        assert max(widths) == (1 if use_cache else 7)
    assert torch.equal(found[0].sequences, found[1].sequences)
    assert_close(found[0].logits, found[1].logits, atol=1e-4, rtol=1e-4)
    if name == "pre-norm":
        assert_close(found[0].cross_attentions[-1][0], found[1].cross_attentions[-1][0][:, :, -1:], atol=1e-4, rtol=0)


@every_shape
@pytest.mark.parametrize("penalty", [0.0, 1.0])
@torch.no_grad()
def test_a_beam_that_holds_everything_equals_exhaustive_search(name, penalty):
    model, others = random_translator(name, vocab_size=6), [0, 1, 3, 4, 5]
    ended = [[*start, 2] for length in range(3) for start in itertools.product(others, repeat=length)]
    outputs = ended + [list(cut) for cut in itertools.product(others, repeat=3)]
    labels = torch.tensor([output + [-100] * (3 - len(output)) for output in outputs])
    search = {"num_beams": len(outputs), "length_penalty": penalty, "early_stopping": "never", "max_new_tokens": 3}
    found = model.generate(
        **SOURCES, num_return_sequences=4, return_dict_in_generate=True, output_scores=True, **search
    )
    for row, source in enumerate(IDS):
        logits = model(source[source > 0].expand(len(labels), -1), labels=labels).logits
        totals = -torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels, reduction="none").sum(1)
        best = (totals / (labels >= 0).sum(1) ** penalty).topk(4)
        assert_close(found.sequences_scores[4 * row : 4 * row + 4], best.values, atol=1e-4, rtol=1e-4)
        winner = outputs[best.indices[0]]
        assert found.sequences[4 * row, 1 : 1 + len(winner)].tolist() == winner


@pytest.mark.parametrize(
    "search", [{}, {"no_repeat_ngram_size": 1, "forced_bos_token_id": 402}, {"decoder_input_ids": IDS[:, :2] + 3}]
)
def test_a_search_of_shortlists_equals_the_stock_search_of_the_vocabulary(search, monkeypatch):
    model = random_translator("post-norm", vocab_size=403)
    search = search | {"num_beams": 3, "num_return_sequences": 3, "max_new_tokens": 6, "output_scores": True}
    actual = model.generate(**SOURCES, **search, return_dict_in_generate=True)
    monkeypatch.setattr(type(model), "_get_top_k_continuations", GenerationMixin._get_top_k_continuations)
    expected = model.generate(**SOURCES, **search, return_dict_in_generate=True)
    for key in ("sequences", "sequences_scores", "beam_indices"):
        assert_close(actual[key], expected[key])


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_loss_in_blocks_has_the_value_and_gradients_of_torch(smoothing, monkeypatch):
    monkeypatch.setattr(losses, "_LOGITS_AT_ONCE", 1)
    torch.manual_seed(0)
    inputs, labels = [torch.randn(rows, 5, requires_grad=True) for rows in (300, 11)], torch.randint(11, (300,))
    actual, expected = (
        loss(*inputs, labels, smoothing) / 7 for loss in (losses.vocabulary_loss, losses.reference_loss)
    )
    assert_close(actual, expected)
    assert_close(torch.autograd.grad(actual, inputs), torch.autograd.grad(expected, inputs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_loss_in_blocks_stays_near_in_bfloat16(smoothing, monkeypatch):
    monkeypatch.setattr(losses, "_LOGITS_AT_ONCE", 1)
    monkeypatch.setattr(dense, "_processor", lambda: {"avx512_bf16": True})
    torch.manual_seed(0)
    inputs, labels = [torch.randn(rows, 5, requires_grad=True) for rows in (1100, 11)], torch.randint(11, (1100,))
    bias = torch.randn(11, requires_grad=True)
    expected = losses.reference_loss(*inputs, labels, smoothing, bias)
    with torch.autocast("cpu", torch.bfloat16):
        actual = losses.vocabulary_loss(*inputs, labels, smoothing, bias)
    assert type(actual.grad_fn).__name__ == "_InBlocksBackward"
    assert_close(actual, expected, rtol=1e-3, atol=0)
    for own, right in zip(*(torch.autograd.grad(loss, [*inputs, bias]) for loss in (actual, expected)), strict=True):
        assert (own - right).norm() < 0.01 * right.norm()


def test_only_training_smooths_and_it_projects_only_real_targets():
    model = random_translator("post-norm", label_smoothing_factor=0.2)
    scored = model(**SOURCES, labels=LABELS)
    smooth, plain = (
        torch.nn.functional.cross_entropy(scored.logits.transpose(1, 2), LABELS, label_smoothing=share)
        for share in (0.2, 0)
    )
    trained = model.train()(**SOURCES, labels=LABELS, output_logits=False)
    assert_close((scored.loss, trained.loss), (plain, smooth))
    assert "logits" not in trained
    assert not scored.logits[LABELS < 0].any()


def test_fast_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = FastDropout(0.3)(torch.ones(40_001, 5))
    assert_close((dropped == 0).float().mean(0), torch.full((5,), 0.3), atol=0.01, rtol=0)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


def test_misuse_is_explained():
    model = random_translator("pre-norm", num_learned_positions=4)
    with pytest.raises(UserError, match="call `generate`"):
        model(IDS[:, :2])
    with pytest.raises(UserError, match="padded on the left"):
        model(IDS[:, :2], decoder_input_ids=IDS[:, :2], decoder_attention_mask=torch.tensor([[0, 1]] * 3))
    with pytest.raises(ValueError, match="4"):
        model(**SOURCES, labels=LABELS)
