"""The multi-step answer module of Liu et al. 2018, alone and as a head of BiDAF."""

import itertools
import json
import random
from collections import Counter

import pytest
import torch
from datasets import Dataset
from transformers import AutoModelForQuestionAnswering

import hf_reprlearn
from hf_reprlearn import BidafForQuestionAnswering, UserError
from hf_reprlearn.nn.stochastic_answer import StochasticAnswer
from hf_reprlearn.training.recipe.catalogue import read_recipe
from tests.models.test_bidaf import bidaf
from tests.question_support import TINY, learn, question_rows
from tests.support import scramble
from tests.vector_support import TOPICS

SIZE = 4


def steps_by_hand(module, passage, question):
    """Each step's probabilities for one unpadded example, `(steps, length + 1, 2)`. The last place is no answer."""
    memory = [*passage, module.sentinel]

    def attend(query, vectors):
        scores = torch.stack([(query * vector).sum().exp() for vector in vectors])
        weights = scores / scores.sum()
        return weights, sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))

    state, steps, gru = attend(module.question_score.weight[0], question)[1], [], module.gru
    for step in range(module.num_steps):
        if step:
            found = attend(module.to_read.weight @ state, memory)[1]
            of_input = (gru.weight_ih_l0 @ found + gru.bias_ih_l0).chunk(3)
            of_state = (gru.weight_hh_l0 @ state + gru.bias_hh_l0).chunk(3)
            reset, update = ((of_input[gate] + of_state[gate]).sigmoid() for gate in (0, 1))
            state = update * state + (1 - update) * (of_input[2] + reset * of_state[2]).tanh()
        start, at_start = attend(module.to_start.weight @ state, memory)
        end = attend(module.to_end.weight @ torch.cat([state, at_start]), memory)[0]
        steps.append(torch.stack([start, end], dim=1))
    return torch.stack(steps)


def with_no_answer(logits, of_none):
    return torch.cat([logits, of_none[:, None]], dim=1)


@pytest.mark.parametrize("num_steps", [1, 2, 5])
def test_values_and_gradients_are_those_of_the_papers_equations_under_any_mask(num_steps):
    torch.manual_seed(num_steps)
    module = scramble(StochasticAnswer(SIZE, num_steps, 0.4))
    passage, question = (torch.randn(6, length, SIZE, requires_grad=True) for length in (7, 3))
    mask, question_mask = torch.rand(6, 7) < 0.7, torch.rand(6, 3) < 0.5
    mask[0], question_mask[:, 1] = False, True
    places = torch.cat([mask, torch.ones(6, 1).bool()], dim=1)
    actual = with_no_answer(*module(passage, mask, question, question_mask))
    rows = [steps_by_hand(module, passage[row][mask[row]], question[row][question_mask[row]]) for row in range(6)]
    expected = torch.cat([steps.mean(0).log() for steps in rows])
    torch.testing.assert_close(actual[places], expected)
    assert not actual[~places].exp().any()
    sources, direction = [passage, question, *module.parameters()], torch.randn_like(expected)
    gradients = [
        torch.autograd.grad(each, sources, direction, materialize_grads=True) for each in (actual[places], expected)
    ]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("rate", [0, 0.4, 1])
def test_training_averages_a_random_set_of_whole_steps_that_is_never_empty(rate):
    torch.manual_seed(0)
    module, count = scramble(StochasticAnswer(SIZE, 3, rate)).train(), 4000
    passage, question = torch.randn(1, 5, SIZE), torch.randn(1, 2, SIZE)
    inputs = passage, torch.ones(1, 5).bool(), question, torch.ones(1, 2).bool()
    actual = with_no_answer(*module(*(each.expand(count, *each.shape[1:]) for each in inputs)))
    steps = steps_by_hand(module, passage[0], question[0])
    subsets = [list(each) for size in (1, 2, 3) for each in itertools.combinations(range(3), size)]
    means = torch.stack([steps[subset].mean(0).log() for subset in subsets])
    errors, drawn = (actual[:, None] - means).abs().amax((2, 3)).min(1)
    assert errors.max() < 1e-4
    shares = Counter(drawn.tolist())
    for index, kept in enumerate(map(len, subsets)):
        chance = (1 - rate) ** kept * rate ** (3 - kept) + (kept == 1) * rate**3 / 3
        assert shares[index] / count == pytest.approx(chance, abs=0.025 * bool(chance))
    actual.sum().backward()
    assert all(weights.grad.isfinite().all() for weights in module.parameters())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_an_answer_whose_probability_underflows_still_has_a_loss_and_a_gradient(dtype):
    torch.manual_seed(0)
    module, vectors = scramble(StochasticAnswer(SIZE, 3, 0.4)).train(), 12 * torch.randn(8, 6, SIZE)
    mask = torch.ones(8, 6).bool()
    with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
        logits = with_no_answer(*module(vectors, mask, vectors, mask))
    torch.testing.assert_close(logits.exp().sum(1), torch.ones(8, 2))
    assert logits.min().isfinite() and logits.min().exp() == 0
    logits.min().backward()
    assert module.to_start.weight.grad.any()
    assert all(weights.grad.isfinite().all() for weights in module.parameters())


def test_bidaf_gives_the_module_its_question_and_its_modelled_passage():
    model, tokenizer = bidaf(head="san", num_answer_steps=3, self_attention=True)
    inputs, read = tokenizer("Who met?", "Ada met Zoë Okafor", return_tensors="pt"), []
    model.encoder.contextual.register_forward_hook(lambda _, __, layers: read.append(layers[-1][0]))
    output = model(
        **inputs, output_hidden_states=True, start_positions=torch.tensor([6]), end_positions=torch.tensor([7])
    )
    expected = steps_by_hand(model.pointers, output.hidden_states[-1][0, 4:], read[1]).mean(0)
    actual = torch.stack([output.start_logits[0], output.end_logits[0]], dim=1).exp()
    torch.testing.assert_close(actual[[4, 5, 6, 7, 0]], expected)
    torch.testing.assert_close(output.loss, -(expected[2, 0] * expected[3, 1]).log() / 2)
    assert "question_states" not in model.encoder(**inputs)


@pytest.mark.parametrize("pair", [("", "Ada met Zoë"), ("Who met?", "")])
def test_an_empty_text_gives_finite_gradients(pair):
    model, tokenizer = bidaf(head="san")
    inputs = tokenizer([pair[0], "Who?"], [pair[1], "Ada met"], padding=True, return_tensors="pt")
    model.train()(**inputs, start_positions=torch.tensor([0, 3]), end_positions=torch.tensor([0, 3])).loss.backward()
    assert all(weights.grad.isfinite().all() for weights in model.parameters())


def test_only_a_model_with_the_module_saves_its_keys_and_neither_loads_as_the_other(tmp_path):
    for head, other in itertools.permutations(["span", "san"]):
        bidaf(head=head)[0].save_pretrained(tmp_path / head)
        saved = json.loads((tmp_path / head / "config.json").read_text())
        assert [key in saved for key in ("num_answer_steps", "answer_step_dropout")] == [head == "san"] * 2
        with pytest.raises(UserError, match="ignore_mismatched_sizes"):
            BidafForQuestionAnswering.from_pretrained(tmp_path / head, head=other)
    assert AutoModelForQuestionAnswering.from_pretrained(tmp_path / "san", num_answer_steps=8).pointers.num_steps == 8


QUICK = TINY | {"learning_rate": 0.02, "dropout": 0, "classifier_dropout": 0, "num_modeling_layers": 1}


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("san")
    return folder, learn("squad/bidaf", folder, 0.3, head="san", num_train_epochs=12, **QUICK)


def test_answers_and_their_absence_are_learnt_and_a_threshold_is_chosen(reader):
    folder, run = reader
    scores = run.results["metrics"]["test"]
    assert min(scores["HasAns_exact_match"], scores["NoAns_exact_match"]) > 90
    assert scores["null_threshold"] == run.model.config.answer_settings["null_threshold"]
    assert hf_reprlearn.evaluate(folder, Dataset.from_list(question_rows(40, 2, 0.3))) == scores
    assert "with the 5-step answer module of Liu et al. 2018" in (folder / "README.md").read_text()


def test_a_window_without_the_answer_does_not_win(tmp_path):
    """Every question has an answer, so only the windows teach the model to give none.

    Without a place for no answer, a last window of one token would give that token the probability 1.
    """

    def among_others(rows):
        generator = random.Random(0)
        for row in rows:
            keys = [key for key in (*TOPICS[0], *TOPICS[1]) if f"{key}?" != row["question"]]
            others = [f"{generator.choice(keys)} {generator.choice(TOPICS[2])}. " for _ in range(3)]
            cut = generator.choice([0, 3])
            before, after = "".join(others[:cut]), "".join(others[cut:])
            answers = row["answers"] | {"answer_start": [row["answers"]["answer_start"][0] + len(before)]}
            yield row | {"context": f"{before}{row['context']} {after}.", "answers": answers}

    train, test = (list(among_others(question_rows(count, seed))) for count, seed in ((160, 0), (40, 2)))
    settings = QUICK | {"max_seq_length": 12, "doc_stride": 0, "num_train_epochs": 6, "per_device_train_batch_size": 32}
    data = {"train_dataset": Dataset.from_list(train), "eval_dataset": Dataset.from_list(train[:4])}
    hf_reprlearn.train("squad/bidaf", head="san", output_dir=tmp_path, metric_for_best_model="loss", **data, **settings)
    answer = hf_reprlearn.pipeline(model=tmp_path)
    assert {len(answer.tokenizer.tokenize(row["context"])) for row in test} == {9 + 9 + 1}  # three windows
    right = [found["answer"] == row["answers"]["text"][0] for row, found in zip(test, answer(test), strict=True)]
    assert sum(right) > 36
    assert all(found["score"] < 0.5 for found in answer([row | {"context": "."} for row in test]))


def test_further_training_keeps_the_module_and_may_change_its_steps(reader, tmp_path):
    folder, before = reader
    changes = {"num_answer_steps": 3, "answer_step_dropout": 0.1}
    run = learn("squad/bidaf", tmp_path, model_name_or_path=folder, max_steps=1, learning_rate=1e-12, **changes)
    torch.testing.assert_close(run.model.state_dict(), before.model.state_dict())
    assert (run.model.pointers.num_steps, run.model.pointers.step_dropout) == (3, 0.1)
    assert run.model.config.answer_settings == before.model.config.answer_settings
    assert (changes | {"head": "san"}).items() <= read_recipe(tmp_path / "recipe.yaml").values.items()


def test_the_other_head_starts_on_the_saved_encoder_without_the_old_threshold(reader, tmp_path, caplog):
    source, before = reader
    for head, unanswerable in (("span", 0), ("san", 0.3)):
        caplog.clear()
        start = {"model_name_or_path": source, "max_steps": 1, "learning_rate": 1e-12}
        if head == "san":
            with pytest.raises(UserError, match="Add --head san"):
                learn("squad/bidaf", tmp_path / "refused", num_answer_steps=3, **start)
        learn("squad/bidaf", source := tmp_path / head, unanswerable, head=head, **start)
        model = AutoModelForQuestionAnswering.from_pretrained(source)
        assert "a new one is trained" in caplog.text
        assert isinstance(model.pointers, StochasticAnswer) == (head == "san")
        torch.testing.assert_close(model.encoder.state_dict(), before.model.encoder.state_dict())
        settings = model.config.answer_settings
        assert ("null_threshold" in settings) == bool(settings.get("handle_impossible_answer")) == bool(unanswerable)


def test_the_module_trains_on_contextual_features(stock_folders, tmp_path):
    contextual = {"contextual_model": stock_folders["bert"], "contextual_output": True, "feature_cache_gb": 0}
    run = learn("squad/bidaf", tmp_path, head="san", max_steps=2, **contextual, **TINY)
    assert hf_reprlearn.evaluate(tmp_path, Dataset.from_list(question_rows(40, 2))) == run.results["metrics"]["test"]
    assert run.model.encoder.features is not None and isinstance(run.model.pointers, StochasticAnswer)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"num_answer_steps": 3}, "Add --head san"),
        ({"answer_step_dropout": 0.1, "head": "span"}, "Add --head san"),
        ({"num_answer_steps": 1, "head": "san"}, "give 2 or more"),
        ({"answer_step_dropout": 1.5, "head": "san"}, "not a probability"),
        ({"model_type": "recurrent", "head": "san"}, "Recurrent.* has no head=.san.; choose from span"),
    ],
)
def test_a_setting_that_cannot_be_used_is_refused(flags, message, tmp_path):
    with pytest.raises(UserError, match=message):
        learn("squad/bidaf", tmp_path, **TINY, **flags)
