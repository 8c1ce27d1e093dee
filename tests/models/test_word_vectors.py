"""Each `forward` against its paper's formula, written out a word at a time."""

import math

import pytest
import torch
from gensim.models.fasttext import ft_ngram_hashes
from torch.nn.functional import logsigmoid
from transformers import DataCollatorForLanguageModeling, Trainer, TrainingArguments, pipeline

from hf_reprlearn import CbowModel, FastTextConfig, FastTextModel, GloveModel, SkipGramModel, UserError, WordTokenizer
from tests.vector_support import RULE, WORD2VEC, random_draws, small_model, topic_gap, topic_lines


def input_vector(model, tokenizer, index):
    if not isinstance(model, FastTextModel):
        return model.words.weight[index]
    hashes = ft_ngram_hashes(tokenizer.convert_ids_to_tokens(index), *RULE[:3])
    rows = [model.ngrams.weight[model.ngrams.buckets.tolist().index(bucket)] for bucket in hashes]
    return torch.stack([model.words.weight[index], *rows]).mean(0)


@pytest.mark.parametrize("model_class", WORD2VEC)
@pytest.mark.parametrize("seed", range(3))
def test_the_loss_is_negative_sampling(model_class, seed):
    model, tokenizer = small_model(model_class)
    batch, sentences = random_draws(model, seed)
    total = 0
    for sentence in sentences:
        for place, (word, size, negatives, _) in enumerate(sentence):
            around = sentence[max(place - size, 0) : place] + sentence[place + 1 : place + 1 + size]
            vectors = [input_vector(model, tokenizer, other[0]) for other in around]
            for vector in [torch.stack(vectors).mean(0)] if model_class is CbowModel and vectors else vectors:
                total -= logsigmoid(model.sampling.weight[word] @ vector)
                total -= sum(logsigmoid(-model.sampling.weight[other] @ vector) for other in negatives if other != word)
    torch.testing.assert_close(model(**batch).loss, total / batch["labels"].numel())


def test_gloves_loss_is_weighted_least_squares():
    model, _ = small_model(GloveModel, x_max=20, alpha=0.75)
    pairs = [(3, 4, 0.2), (4, 4, 20.0), (5, 3, 700.0), (6, 7, 3.5)]
    total = 0
    for i, j, count in pairs:
        fit = (
            model.words.weight[i] @ model.contexts.weight[j]
            + model.word_biases.weight[i]
            + model.context_biases.weight[j]
        )
        total += min((count / 20) ** 0.75, 1) * (fit - math.log(count)) ** 2
    words, contexts, counts = (torch.tensor([values]) for values in zip(*pairs, (0, 0, -100), strict=True))
    output = model(words, context_ids=contexts, labels=counts)
    torch.testing.assert_close(output.loss, total[0] / 4)
    torch.testing.assert_close(output.last_hidden_state[0, 0], model.words.weight[3] + model.contexts.weight[3])


def test_forward_draws_as_the_paper_says():
    model, _ = small_model(SkipGramModel, subsample=0.01, window=4)
    shares = model.sampling.counts / model.sampling.counts.sum()
    ids, generator = torch.arange(3, len(shares)).expand(20_000, -1), torch.Generator().manual_seed(0)
    sizes, negatives = model._draw_windows(ids, generator), model._draw_negatives(ids, generator)
    expected = ((0.01 / shares[3:]).sqrt() + 0.01 / shares[3:]).clamp(max=1)
    assert expected.min() < 0.5
    torch.testing.assert_close((sizes > 0).float().mean(0), expected, rtol=0, atol=0.015)
    torch.testing.assert_close(
        sizes[sizes > 0].bincount()[1:] / (sizes > 0).sum(), torch.full([4], 0.25), rtol=0, atol=0.01
    )
    noise = shares**0.75 / (shares**0.75).sum()
    torch.testing.assert_close(negatives.flatten().bincount() / negatives.numel(), noise, rtol=0, atol=0.002)


def test_an_evaluation_loss_repeats_and_a_training_loss_does_not():
    model, _ = small_model(SkipGramModel)
    ids = random_draws(model, 0)[0]["input_ids"]
    assert model(ids, labels=ids).loss == model(ids, labels=ids).loss
    assert model.train()(ids, labels=ids).loss != model(ids, labels=ids).loss


@pytest.mark.parametrize("model_class", WORD2VEC)
def test_the_stock_trainer_and_collator_learn_topics(model_class, tmp_path):
    texts = topic_lines(300)
    rule = FastTextConfig().ngram_rule if model_class is FastTextModel else None
    tokenizer = WordTokenizer.train(texts, characters=False, ngrams=rule)
    rows = [tokenizer(f"{text} unheard{'-of' * (number % 3)}") for number, text in enumerate(texts)]
    counts = torch.tensor([index for row in rows for index in row["input_ids"]]).bincount()
    torch.manual_seed(0)
    model = model_class.for_tokenizer(tokenizer, counts, embedding_size=16, subsample=0)
    arguments = TrainingArguments(tmp_path, learning_rate=0.03, num_train_epochs=8, save_strategy="no", use_cpu=True)
    Trainer(model, arguments, DataCollatorForLanguageModeling(tokenizer, mlm=False), rows).train()
    assert topic_gap(model, tokenizer) > 0.4


def test_an_unseen_word_is_the_mean_of_its_ngrams_also_in_the_stock_pipeline():
    model, tokenizer = small_model(FastTextModel)
    known = dict(zip(model.ngrams.buckets.tolist(), model.ngrams.weight.detach(), strict=True))
    hashes = ft_ngram_hashes("catsé", *RULE[:3])
    assert 0 < sum(bucket in known for bucket in hashes) < len(hashes)
    expected = sum(known.get(bucket, 0) for bucket in hashes) / len(hashes)
    output = pipeline("feature-extraction", model=model, tokenizer=tokenizer, device="cpu")("cat Catsé")
    torch.testing.assert_close(torch.tensor(output[0][1]), expected)


def test_fasttext_says_what_it_lacks():
    with pytest.raises(UserError, match="tokenizer with n-grams"):
        FastTextModel.for_tokenizer(WordTokenizer.train(["a b"]), [0, 0, 0, 1, 1])
    with pytest.raises(UserError, match="for_tokenizer"):
        FastTextModel(FastTextConfig(vocab_size=5))(torch.tensor([[3]]))
