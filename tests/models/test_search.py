"""Our own search, beside the stock loop of `generate` and enumeration."""

import itertools
import random
import threading
from unittest import mock

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from torch.testing import assert_close
from transformers import LogitsProcessorList, MaxTimeCriteria, StoppingCriteriaList, SuppressTokensLogitsProcessor

import hf_reprlearn
from benchmarks.counters import synchronisations
from hf_reprlearn import UserError
from hf_reprlearn.modeling import search as loop
from hf_reprlearn.modeling.search import ForwardSteps, LengthLimits
from hf_reprlearn.nn import transformer_steps
from hf_reprlearn.nn.transformer_steps import TransformerSteps
from hf_reprlearn.ops import dense, lanes
from hf_reprlearn.ops.beam_attention import beam_attention, reference_attention
from hf_reprlearn.ops.search import Remaining, search
from hf_reprlearn.tasks.translation import predictor
from tests.support import DEVICES
from tests.translation_support import SHAPES, TINY, WORDS, pair_rows, random_translator

every_shape = pytest.mark.parametrize("name", SHAPES)


@pytest.fixture
def searches(monkeypatch):
    """The steps and the hypotheses of each run of our search."""
    seen = []

    def spy(steps, *arguments):
        seen.append((steps, search(steps, *arguments)))
        return seen[-1][1]

    monkeypatch.setattr(loop, "search", spy)
    return seen


def sources(count, vocabulary=12, seed=0, device="cpu"):
    generator = torch.Generator().manual_seed(seed)
    ids = torch.randint(3, vocabulary, (count, 5), generator=generator)
    mask = torch.arange(5) < torch.randint(1, 6, (count, 1), generator=generator)
    return {"input_ids": (ids * mask).to(device), "attention_mask": mask.long().to(device)}


def limited(limits, device="cpu"):
    criteria = StoppingCriteriaList([LengthLimits(torch.tensor(limits, device=device))])
    return {"stopping_criteria": criteria, "max_length": max(limits) + 1}


def assert_as_stock(model, searches, **options):
    """Compare the hypotheses, and for beams their scores. Return the steps that our search took."""
    before = len(searches)
    actual = model.generate(**options, fast_search=True)
    expected = model.generate(**options, return_dict_in_generate=True, output_scores=True)
    ((steps, found),) = searches[before:]
    assert actual.tolist() == expected.sequences.tolist(), options
    if options.get("num_beams", 1) > 1:
        scores = found.scores[:, : options.get("num_return_sequences", 1)].flatten()
        assert_close(scores, expected.sequences_scores, atol=1e-4, rtol=1e-4)
    return steps


@every_shape
@pytest.mark.parametrize("device", DEVICES)
def test_any_search_finds_what_the_stock_one_finds(name, device, searches, monkeypatch):
    monkeypatch.setattr(transformer_steps, "_SPARE_STEPS", -3)
    rng = random.Random(name)
    models = {size: random_translator(name, size, tie_word_embeddings=size == 12).to(device) for size in (12, 203)}
    for seed in range(30 if "norm" in name else 8):
        size, count, beams = rng.choice([12, 12, 203]), rng.choice([1, 4, 11]), rng.choice([1, 2, 3, 4])
        options = {"num_beams": beams, "eos_token_id": rng.choice([2, 5, [2, 7]]), "pad_token_id": rng.choice([0, 1])}
        limits = [rng.randint(1, 9) for _ in range(count)]
        options |= rng.choice([limited(limits, device), {"max_length": None, "max_new_tokens": limits[0]}])
        options |= rng.choice([{}, {}, {"min_new_tokens": 1}, {"repetition_penalty": 1.5}, {"no_repeat_ngram_size": 2}])
        if beams > 1:
            options["length_penalty"] = rng.choice([-0.5, 0.0, 0.6, 1.0, 2.0])
            options["early_stopping"] = rng.choice([False, True, "never"])
            options["num_return_sequences"] = rng.randint(1, beams)
        steps = assert_as_stock(models[size], searches, **sources(count, size, seed, device), **options)
        assert type(steps) is (TransformerSteps if "norm" in name else ForwardSteps)


@every_shape
@pytest.mark.parametrize("penalty", [0.0, 1.0])
@torch.no_grad()
def test_a_beam_that_holds_everything_equals_exhaustive_search(name, penalty, searches, monkeypatch):
    monkeypatch.setattr(transformer_steps, "_MOST_BEAMS", 1000)
    model, others, inputs = random_translator(name, vocab_size=5), [0, 1, 3, 4], sources(3, 5)
    ended = [[*start, 2] for length in range(3) for start in itertools.product(others, repeat=length)]
    outputs = ended + [list(cut) for cut in itertools.product(others, repeat=3)]
    labels = torch.tensor([output + [-100] * (3 - len(output)) for output in outputs])
    options = {"num_beams": len(outputs), "length_penalty": penalty, "early_stopping": "never", "max_length": 4}
    written = model.generate(**inputs, **options, fast_search=True)
    for row, source in enumerate(inputs["input_ids"]):
        logits = model(source[source > 0].expand(len(labels), -1), labels=labels).logits
        totals = -torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels, reduction="none").sum(1)
        best = (totals / (labels >= 0).sum(1) ** penalty).sort(descending=True)
        assert_close(searches[0][1].scores[row], best.values, atol=1e-4, rtol=1e-4)
        winner = outputs[best.indices[0]]
        assert written[row, 1 : 1 + len(winner)].tolist() == winner


@pytest.mark.parametrize("name", ["post-norm", "dot"])
@pytest.mark.parametrize("beams", [1, 3])
def test_finished_texts_leave_the_batch(name, beams):
    model, rows = random_translator(name), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: rows.append(inputs[0].numel()))
    model.generate(**sources(4), **limited([2, 5, 3, 2]), num_beams=beams, min_length=6, fast_search=True)
    assert rows[2:] == [4 * beams, 2 * beams, beams, beams]  # after the encoder and the first step


def test_the_texts_that_stay_include_all_that_are_not_done():
    rng = random.Random(0)
    for _ in range(100):
        is_done = [rng.random() < 0.5 for _ in range(rng.randint(1, 9))]
        count = rng.randint(is_done.count(False), len(is_done))
        kept = Remaining(is_done, count, torch.device("cpu")).compact(torch.arange(len(is_done))).tolist()
        assert len(set(kept)) == count and all(done or text in kept for text, done in enumerate(is_done))


@pytest.mark.parametrize(
    "options",
    [
        {"do_sample": True},
        {"num_beams": 2, "do_sample": True},
        {"forced_eos_token_id": 2},
        {"bad_words_ids": [[4, 4]]},
        {"use_cache": False},
        {"decoder_input_ids": torch.tensor([[1, 4]] * 3)},
        {"logits_processor": LogitsProcessorList([SuppressTokensLogitsProcessor([4])])},
        {"stopping_criteria": StoppingCriteriaList([MaxTimeCriteria(600)])},
        {"prefix_allowed_tokens_fn": lambda text, _: [3 + text]},
        {"eos_token_id": None} | limited([1, 4, 2]),
    ],
    ids=lambda options: "-".join(options),
)
def test_other_options_get_the_stock_loop(options, searches):
    model, found = random_translator("post-norm"), []
    for is_fast in (True, False):
        torch.manual_seed(0)
        found.append(model.generate(**sources(3), **{"max_length": 5} | options, fast_search=is_fast))
    assert torch.equal(*found) and not searches


def test_the_saved_settings_count_as_options(searches):
    model = random_translator("post-norm")
    model.generation_config.update(num_beams=3, length_penalty=2.0, max_length=6, temperature=1.0, top_k=50)
    assert_as_stock(model, searches, **sources(3))
    model.generation_config.suppress_tokens = list(range(5, 12))
    assert model.generate(**sources(3), fast_search=True).max() < 5 and len(searches) == 1
    with pytest.raises(ValueError, match="num_baems"):
        model.generate(**sources(3), num_baems=2, fast_search=True)


def with_lora(model):
    adapter = LoraConfig(task_type="SEQ_2_SEQ_LM", r=2, target_modules=["query", "value"], init_lora_weights=False)
    return get_peft_model(model, adapter).eval()


def with_hook(model):
    model.decoder.layers[1].feed_forward.register_forward_hook(lambda _, inputs, output: -output)
    return model


@pytest.mark.parametrize(
    ("settings", "change", "beams"),
    [
        ({"attention_type": "window", "attention_window": 1}, None, 3),
        ({"attention_type": "performer", "num_random_features": 4}, None, 1),
        ({}, with_lora, 3),
        ({}, with_hook, 3),
        ({}, None, 13),
    ],
)
def test_other_transformers_are_searched_through_their_forward(settings, change, beams, searches):
    model, inputs = random_translator("post-norm", 40, **settings), sources(3)
    twice = {name: values.repeat_interleave(2, dim=0) for name, values in inputs.items()}  # which share their keys
    options = limited([2, 6, 3, 2, 5, 7]) | {"num_beams": beams}
    assert type(assert_as_stock(change(model) if change else model, searches, **twice, **options)) is ForwardSteps


@pytest.mark.parametrize("through_onednn", [False, True])
@pytest.mark.parametrize("kernel", ["sdpa", "eager"])
def test_every_kernel_finds_the_same(through_onednn, kernel, searches, monkeypatch):
    monkeypatch.setattr(dense, "_pays", lambda: through_onednn and torch.backends.mkldnn.is_available())
    model = random_translator("pre-norm", hidden_act="gelu")
    model.set_attn_implementation(kernel)
    inputs = {name: values.flip(1) for name, values in sources(4).items()}  # padded on the left
    assert type(assert_as_stock(model, searches, **inputs, num_beams=3, max_length=7)) is TransformerSteps


def test_the_kernel_of_attention_equals_the_plain_one():
    rng = random.Random(0)
    torch.manual_seed(0)
    for _ in range(100):
        texts, beams, heads, slots = (rng.randint(1, most) for most in (3, 4, 3, 14))
        width = rng.choice([1, 5, 16, 48, 67])
        queries = rng.choice([1, 30]) * torch.randn(texts * beams, rng.choice([1, 3]) * heads * width)
        table = torch.randn(texts, 2, heads, slots + rng.randint(0, 2), width)
        table[:, :, :, slots:] = torch.nan  # as in memory that was never written
        allowed = torch.rand(texts, rng.choice([1, beams]), slots) < rng.random()
        expected = reference_attention(queries, table, allowed, fused=False)
        with mock.patch("torch.get_num_threads", lambda: 1):
            assert_close(beam_attention(queries, table, allowed), expected, atol=1e-4, rtol=1e-4)
        assert_close(reference_attention(queries, table, allowed), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("autocast", [False, True])
def test_half_precision_gives_scores_near_the_full_one(autocast, searches):
    model, options = random_translator("pre-norm"), {"num_beams": 3, "max_length": 4, "fast_search": True}
    model.generate(**sources(4), **options)
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        (model if autocast else model.bfloat16()).generate(**sources(4), **options)
    assert_close(searches[1][1].scores[:, 0], searches[0][1].scores[:, 0], atol=0.1, rtol=0.05)


def test_learned_positions_are_used_up_and_not_exceeded(searches):
    model = random_translator("pre-norm", num_learned_positions=6)
    assert_as_stock(model, searches, **sources(2), min_length=7, max_length=7)
    with pytest.raises(UserError, match="7 tokens, but the model has 6 positions"):
        model.generate(**sources(2), min_length=8, max_length=8, fast_search=True)


@pytest.mark.parametrize("name", ["pre-norm", "dot"])
@pytest.mark.parametrize("beams", [1, 3])
def test_a_gpu_is_waited_for_every_fourth_step(name, beams):
    model, inputs, waits = random_translator(name), sources(4), []
    for longest in (6, 14):
        options, found = limited([2, longest, 3, 5]) | {"num_beams": beams, "min_length": 15, "max_length": 15}, []

        def job(options=options, found=found):
            found.append(model.generate(**inputs, **options, fast_search=True))

        expected = model.generate(**inputs, **options)
        waits.append(len(synchronisations(job, model, inputs, options["stopping_criteria"][0].limits)))
        assert found[0].tolist() == expected.tolist()
    assert waits[1] - waits[0] == 1  # after steps 4 and 8, and then after 12 too


@pytest.mark.parametrize(("change", "in_lanes"), [(lambda model: model, True), (with_hook, False)])
def test_the_pipeline_takes_our_search_and_gives_the_stock_results(change, in_lanes, searches, monkeypatch):
    tokenizer, threads = hf_reprlearn.train_subword_tokenizer(list(WORDS), 300, 1), set()
    model, texts = change(random_translator("pre-norm", len(tokenizer))), [row["source"] for row in pair_rows(12)]
    translate = hf_reprlearn.pipeline(model=model, tokenizer=tokenizer, device="cpu", num_beams=2, max_new_tokens=4)
    expected = translate([*texts, ""], num_return_sequences=2, logits_processor=LogitsProcessorList())
    assert not searches
    monkeypatch.setattr(predictor, "_OWN_SEARCHED_TOKENS", 24)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads.add(threading.current_thread()) or 2)
    assert translate([*texts, ""], num_return_sequences=2) == expected and searches
    assert bool(threads - {threading.current_thread()}) == (in_lanes and bool(lanes._thread_setters()))


def test_validation_takes_our_search(searches, tmp_path):
    data = {name: Dataset.from_list(pair_rows(4)) for name in ("train_dataset", "eval_dataset")}
    run = {"source_lang": "en", "target_lang": "de", "output_dir": tmp_path, "num_decoder_layers": 1}
    assert "eval_bleu" in hf_reprlearn.build_trainer("multi30k/transformer", **data, **run, **TINY).evaluate()
    assert [type(steps) for steps, _ in searches] == [TransformerSteps]
