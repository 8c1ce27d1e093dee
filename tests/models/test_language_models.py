from functools import partial

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForTokenClassification

from hf_reprlearn import RecurrentForSkipThought, UserError
from hf_reprlearn.nn import RecurrentStack
from hf_reprlearn.ops.vocabulary_loss import reference_loss, sampled_losses, vocabulary_loss
from tests.conformance.cases import gpt, neighbour_batch, recurrent
from tests.support import LABELS, ROWS, scramble

one_way = partial(recurrent, bidirectional=False, char_num_filters=0, num_hidden_layers=2)
MODELS = {
    "lstm": one_way,
    "gru": partial(one_way, cell="gru", tie_word_embeddings=False),
    "gpt": gpt,
    "window": partial(gpt, attention_type="window", attention_window=2),
    "performer": partial(gpt, attention_type="performer"),
}


@pytest.fixture(params=MODELS)
def model(request):
    torch.manual_seed(0)
    return scramble(AutoModelForCausalLM.from_config(MODELS[request.param]()[0]))


def test_blocks_read_from_a_cache_equal_the_whole_text(model):
    ids, cache, parts = torch.randint(3, 15, (2, 12)), None, []
    for block in ids.split([5, 1, 6], dim=1):
        output = model(block, cache=cache, use_cache=True)
        cache, parts = output.cache, [*parts, output.logits]
    torch.testing.assert_close(torch.cat(parts, dim=1), model(ids).logits, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("beams", [1, 3])
def test_generation_is_the_same_cached_uncached_and_padded(model, beams):
    ids, mask = torch.randint(3, 15, (2, 4)), torch.tensor([[1, 1, 1, 1], [0, 0, 1, 1]])
    write = partial(model.generate, num_beams=beams, max_new_tokens=6, min_new_tokens=6)
    written = write(ids, attention_mask=mask)
    assert torch.equal(written, write(ids, attention_mask=mask, use_cache=False))
    assert torch.equal(written[1:, 2:], write(ids[1:, 2:]))


def test_the_loss_is_that_of_each_next_token(model):
    ids = torch.randint(3, 15, (2, 6))
    expected = torch.nn.functional.cross_entropy(model(ids).logits[:, :-1].transpose(1, 2), ids[:, 1:])
    output = model.train()(ids, labels=ids, output_logits=False)
    torch.testing.assert_close(output.loss, expected)
    assert "logits" not in output


def test_a_model_that_sees_ahead_is_no_language_model():
    with pytest.raises(UserError, match="bidirectional=False"):
        AutoModelForCausalLM.from_config(recurrent()[0])


def test_gpt_tags_a_word_when_it_has_read_all_of_it():
    config, tokenizer = gpt(id2label=dict(enumerate(LABELS)))
    model = scramble(AutoModelForTokenClassification.from_config(config))
    inputs = tokenizer(["Quixotic windmills"], return_tensors="pt")
    of_word = (inputs["word_ids"][0] == 0).nonzero()[:, 0]
    assert len(of_word) > 2
    at_each_token = model.tagger(model.encoder(**inputs)[0])
    torch.testing.assert_close(model(**inputs).emissions[0, of_word[0]], at_each_token[0, of_word[-1]])


def test_skip_thought_decoders_see_the_sentence_and_their_own_past_only():
    config, tokenizer = one_way(cell="gru")
    model, batch = scramble(RecurrentForSkipThought(config)), neighbour_batch(tokenizer, ROWS[:1])
    before = model(**batch).logits
    batch["labels"][0, 0, 1] += 1
    assert ((model(**batch).logits - before).abs().amax(3) > 0).tolist() == [[[False, False, True], [False] * 3]]
    batch["input_ids"][0, 0] += 1
    assert ((model(**batch).logits - before).abs().amax(3) > 0).all()


def test_weight_dropout_drops_recurrent_weights_in_training_only():
    torch.manual_seed(0)
    stack, inputs = RecurrentStack(4, 16, bidirectional=False, weight_dropout=0.5), torch.randn(3, 5, 4)
    layer, mask = next(stack.layers[0].children()), torch.ones(3, 5, dtype=torch.bool)
    expected = layer(inputs)[0]
    stack(inputs, mask)[-1].sum().backward()
    assert 0.4 < (layer.weight_hh_l0.grad == 0).float().mean() < 0.6
    assert layer.weight_ih_l0.grad.all()
    torch.testing.assert_close(stack.eval()(inputs, mask)[-1], expected)


def softmax_inputs():
    torch.manual_seed(0)
    states, weight, bias = (torch.randn(shape, requires_grad=True) for shape in [(6, 4), (50, 4), (50,)])
    return states, weight, torch.tensor([0, 1, 2, 10, 30, 49]), bias


def test_the_blockwise_loss_with_a_bias_has_the_plain_gradients():
    states, weight, labels, bias = softmax_inputs()
    losses = [loss(states, weight, labels, bias=bias) for loss in (vocabulary_loss, reference_loss)]
    torch.testing.assert_close(*((loss, *torch.autograd.grad(loss, (states, weight, bias))) for loss in losses))


def test_the_sampled_softmax_tends_to_the_whole_one():
    states, weight, labels, bias = softmax_inputs()
    estimate = sampled_losses(states, weight, labels, 200_000, bias).sum()
    torch.testing.assert_close(estimate, reference_loss(states, weight, labels, bias=bias), rtol=0.005, atol=0)
