import pytest
import torch

from hf_reprlearn import BidafConfig, BidafForQuestionAnswering, WordTokenizer
from hf_reprlearn.nn.attention_flow import AttentionFlow
from hf_reprlearn.ops.spans import best_spans
from tests.support import SENTENCES, scramble


def bidaf(**settings):
    tokenizer = WordTokenizer.train(SENTENCES, characters=settings.pop("characters", True))
    config = BidafConfig.for_tokenizer(tokenizer, embedding_size=4, hidden_size=6, **settings)
    return scramble(BidafForQuestionAnswering(config)), tokenizer


def test_attention_flow_follows_the_papers_equations():
    torch.manual_seed(0)
    layer, passage, question = AttentionFlow(4), torch.randn(5, 4), torch.randn(3, 4)
    weight = layer.similarity.weight.flatten()
    similarity = torch.tensor([[(weight @ torch.cat([h, u, h * u])).item() for u in question] for h in passage])
    attended, summary = similarity.softmax(1) @ question, similarity.amax(1).softmax(0) @ passage
    flow = layer(passage[None], torch.ones(1, 5).bool(), question[None], torch.ones(1, 3).bool())
    expected = torch.cat([passage, attended, passage * attended, passage * summary], dim=1)
    torch.testing.assert_close(flow.vectors[0], expected)


def test_the_attention_maps_are_distributions_over_the_right_text():
    model, tokenizer = bidaf(self_attention=True)
    output = model(**tokenizer("Who met?", "Ada met Zoë Okafor", return_tensors="pt"), output_attentions=True)
    to_question, to_context, to_itself = (weights[0] for weights in output.attentions)
    in_passage = torch.tensor([0.0] * 4 + [1.0] * 4)
    assert to_question.shape == (8, 3)
    for sums in (to_question.sum(1), to_itself.sum(1), (to_context > 0).float()):
        torch.testing.assert_close(sums, in_passage)
    assert not to_itself.diagonal().any()
    assert (output.start_logits[0] > -1000).tolist() == [True, False, False, False, True, True, True, True]


@pytest.mark.parametrize(("characters", "expected"), [(True, [1, 0, 0, 1]), (False, [1, 0, 0, 0])])
def test_an_unknown_word_matches_only_its_own_spelling(characters, expected):
    model, tokenizer = bidaf(exact_match_feature=True, characters=characters)
    seen = []
    model.encoder.contextual.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, :, -1].tolist()))
    model(**tokenizer("ada Qux", "Ada met Zab Qux", return_tensors="pt"))
    assert seen == [[0, 0, 0, *expected], [1, expected[-1]]]


@pytest.mark.parametrize("max_length", [1, 3, 100])
def test_the_best_spans_are_those_of_enumeration(max_length):
    starts, ends = torch.randn(2, 4, 7, generator=torch.Generator().manual_seed(0))
    for start, end, *found in zip(starts, ends, *best_spans(starts, ends, max_length, 5), strict=True):
        spans = [((start[i] + end[j]).item(), i, j) for i in range(7) for j in range(i, min(i + max_length, 7))]
        assert list(zip(*(part.tolist() for part in found), strict=True)) == sorted(spans, reverse=True)[:5]
