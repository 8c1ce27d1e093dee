"""Predictors on the CPU kernels beside the same predictors on torch."""

import copy
import pickle
import random

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch.utils.flop_counter import FlopCounterMode

from hf_reprlearn import RecurrentConfig, RecurrentForSequenceClassification, Tagger, UserError, WordTokenizer
from hf_reprlearn.ops.recurrence.network import Network
from hf_reprlearn.tasks.similarity.predictor import SentenceEncoder
from hf_reprlearn.tasks.text_runner import TextRunner
from hf_reprlearn.tokenization.word_ids import reads_whole_words, whole_word_ids
from tests.support import SENTENCES, recurrent_tagger, scramble

ODD = ["", " ", "a b", "\n", "\0", "[SEP]", "[UNK]", "“ﬁancé’s”", "İ", "Ⅻ", "٣", "x" * 300, "PARIS", "1984", "Merkel7"]
WORDS = [word for words in SENTENCES for word in words] + ODD
TEXTS = [random.Random(seed).choices(WORDS, k=seed % 40) for seed in range(60)]


@pytest.fixture
def kernel_runs(monkeypatch):
    runs, run = [], Network.run
    monkeypatch.setattr(Network, "run", lambda *arguments: runs.append(1) or run(*arguments))
    return runs


def assert_as_on_torch(tagger, texts=TEXTS, document_ids=None):
    reference = Tagger(tagger.model, tagger.tokenizer)
    reference.backend.is_enabled = False
    (tags, marginals), (best, expected) = (each.distributions(texts, document_ids) for each in (tagger, reference))
    np.testing.assert_allclose(marginals, expected, atol=2e-5)
    assert np.array_equal(tags, best)
    return marginals


@pytest.mark.parametrize(
    "settings",
    [{}, {"cell": "gru", "head": "softmax", "num_hidden_layers": 2}, {"bidirectional": False, "char_num_filters": 0}],
)
@pytest.mark.parametrize("window", [512, 16])
def test_a_tagger_gives_the_tags_and_marginals_of_torch(settings, window, kernel_runs, monkeypatch):
    monkeypatch.setattr("hf_reprlearn.tasks.tagging.predictor._WORDS_DECODED_AT_ONCE", 25)
    model, tokenizer = recurrent_tagger(**settings)
    tokenizer.model_max_length = window
    assert_as_on_torch(tagger := Tagger(model, tokenizer))
    assert_as_on_torch(tagger, document_ids=[at // 7 for at in range(len(TEXTS))])
    assert len(kernel_runs) == 2


def test_so_does_one_that_reads_subwords(stock_folders, kernel_runs):
    tokenizer = WordTokenizer.from_hub(stock_folders["bert"], characters=True)
    assert_as_on_torch(Tagger(recurrent_tagger(vocab_size=len(tokenizer))[0], tokenizer))
    assert kernel_runs


@pytest.mark.parametrize(
    "settings", [{"pooling": "concat"}, {"is_pair": True, "head": "esim"}, {"is_pair": True, "head": "joint"}]
)
def test_classifiers_and_sentence_encoders_give_the_rows_of_torch(settings, kernel_runs):
    tokenizer = WordTokenizer.train(SENTENCES)
    tokenizer.padding_side = "left" if "pooling" in settings else "right"
    config = RecurrentConfig.for_tokenizer(tokenizer, ["a", "b"], embedding_size=5, hidden_size=6, **settings)
    model, texts = scramble(RecurrentForSequenceClassification(config)), list(map(" ".join, TEXTS))
    pairs = [{"text": text, "text_pair": other} for text, other in zip(texts, reversed(texts), strict=True)]
    singles = [{"text": text} for text in texts]
    runners = TextRunner(model, tokenizer), SentenceEncoder(model, tokenizer).runner
    for runner, examples in zip(runners, (pairs if config.is_pair else singles, singles), strict=True):
        found, runs = runner(examples), len(kernel_runs)
        runner.backend.is_enabled = False
        torch.testing.assert_close(found, runner(examples), atol=1e-4, rtol=1e-5)
        assert len(kernel_runs) == runs > 0
        kernel_runs.clear()


def fused_step(model, tokenizer):
    for weight in model.parameters():
        weight.grad = torch.ones_like(weight)
    torch.optim.AdamW(model.parameters(), 0.1, fused=True).step()


def add_word(model, tokenizer):
    model.resize_token_embeddings(len(tokenizer) + 1, mean_resizing=False)
    tokenizer.add_words({"Merkel7": 1})


CHANGES = {
    "fused step": fused_step,
    "state dict": lambda model, _: model.load_state_dict({key: -each for key, each in model.state_dict().items()}),
    "one word": lambda model, _: model.get_input_embeddings().weight.data[5].add_(1),
    "numpy": lambda model, _: model.encoder.embedder["char_ids"].filters[0].bias.detach().numpy().fill(-1),
    "transitions": lambda model, _: model.tagger.crf.transitions.data.mul_(3),
    "rounding": lambda model, _: model.to(torch.bfloat16).float(),
    "new word": add_word,
    "new layer": lambda model, _: setattr(model.tagger, "classifier", torch.nn.Linear(8, 5)),
    "new data": lambda model, _: setattr(model.tagger.classifier.weight, "data", torch.eye(5, 8)),
    "normalizer": lambda _, tokenizer: setattr(tokenizer.backend_tokenizer, "normalizer", None),
}


@pytest.mark.parametrize("change", CHANGES)
def test_nothing_is_remembered_from_before_a_change(change, kernel_runs):
    tagger = Tagger(*recurrent_tagger())
    before = assert_as_on_torch(tagger)
    CHANGES[change](tagger.model, tagger.tokenizer)
    kernel_runs.clear()
    assert np.abs(assert_as_on_torch(tagger) - before).max() > 2e-4
    assert kernel_runs


def test_a_word_that_joins_the_vocabulary_gets_its_own_vector():
    model, tokenizer = recurrent_tagger(vocab_size=100)
    before = assert_as_on_torch(tagger := Tagger(model, tokenizer))
    tokenizer.add_words({"Merkel7": 1})
    assert np.abs(assert_as_on_torch(tagger) - before).max() > 2e-4
    tokenizer.add_tokens(["erk"])  # which splits "Merkel"
    assert_as_on_torch(tagger)


def doubled(module, inputs, output):
    return 2 * output


class Doubling(torch.nn.Linear):
    def forward(self, input):
        return 2 * super().forward(input)


FOR_TORCH = {
    "float64": lambda model: model.double(),
    "hook": lambda model: model.encoder.embedder["char_ids"].register_forward_hook(doubled),
    "hook of the embedder": lambda model: model.encoder.embedder.register_forward_hook(doubled),
    "hook of the encoder": lambda model: model.encoder.register_forward_pre_hook(lambda *_: None),
    "patch": lambda model: setattr(model.get_input_embeddings(), "forward", lambda ids: torch.ones(*ids.shape, 8)),
    "subclass": lambda model: setattr(model.encoder.embedder["char_ids"].filters[0], "__class__", Doubling),
    "trained rows": lambda model: model.get_input_embeddings().train_only(4),
    "max_norm": lambda model: setattr(model.get_input_embeddings(), "max_norm", 100.0),
    "lora": lambda model: get_peft_model(model, LoraConfig(target_modules=["filters.0"], init_lora_weights=False)),
}


@pytest.mark.parametrize("change", FOR_TORCH)
def test_an_encoder_that_does_more_than_its_weights_say_runs_on_torch(change, kernel_runs):
    (tagger := Tagger(*recurrent_tagger()))(SENTENCES)
    FOR_TORCH[change](tagger.model)
    assert_as_on_torch(tagger, SENTENCES)
    assert len(kernel_runs) == 1


def test_a_hook_of_the_head_is_called():
    before = assert_as_on_torch(tagger := Tagger(*recurrent_tagger()))
    tagger.model.tagger.register_forward_hook(doubled)
    assert np.abs(assert_as_on_torch(tagger) - before).max() > 2e-4


def test_autocast_counters_bigrams_and_plain_calls_take_torch(kernel_runs):
    model, tokenizer = recurrent_tagger()
    for context in (torch.autocast("cpu"), FlopCounterMode(display=False)):
        with context:
            Tagger(model, tokenizer)(SENTENCES)
    Tagger(*recurrent_tagger(bigram_embedding_size=2, num_bigram_buckets=8))(SENTENCES)
    with torch.no_grad():
        model(**tokenizer(["Angela Merkel"], return_tensors="pt"))
    assert not kernel_runs


def test_nan_in_any_weight_of_the_emissions_is_refused():
    tagger = Tagger(*recurrent_tagger(num_hidden_layers=2))
    for weight in (*tagger.model.encoder.parameters(), *tagger.model.tagger.classifier.parameters()):
        tagger(SENTENCES)
        saved = weight.data.clone()
        weight.data[..., 0] = torch.nan
        with pytest.raises(UserError, match="NaN scores"):
            tagger(SENTENCES)
        weight.data.copy_(saved)


def test_the_cache_is_neither_pickled_nor_copied_and_the_weights_stay_resizable():
    tagger = Tagger(*recurrent_tagger())
    empty, expected = pickle.dumps(tagger.backend), tagger(TEXTS, probabilities=True)
    assert pickle.dumps(tagger.backend) == empty
    assert copy.deepcopy(tagger)(TEXTS, probabilities=True) == expected
    assert all(weight.untyped_storage().resizable() for weight in tagger.model.parameters())


@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize("digits", [False, True])
@pytest.mark.parametrize("case_fallback", [False, True])
def test_words_get_the_ids_that_encoding_gives_them(lowercase, digits, case_fallback):
    draw = random.Random(0)
    words = ["".join(draw.choices("aAbB19é’ [", k=draw.randint(1, 3))) for _ in range(600)] + WORDS
    tokenizer = WordTokenizer.train([words[::3]], lowercase=lowercase, normalize_digits=digits)
    tokenizer.init_kwargs["case_fallback"] = case_fallback
    assert reads_whole_words(tokenizer)
    assert whole_word_ids(tokenizer, words) == tokenizer(words, is_split_into_words=True, verbose=False)["input_ids"]
