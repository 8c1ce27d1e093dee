"""Starting an encoder from word vectors."""

import signal

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer

import hf_reprlearn
from hf_reprlearn import FastTextModel, UserError
from tests.tasks.word_vectors.test_recipes import train
from tests.vector_support import small_model
from tests.workers import in_processes

WORDS = ["visited", "paris", "Paris", "lisbon", "MERKEL", "Tokyo", "oslo", "."]
VECTORS = dict(zip(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 6)).astype(np.float32), strict=True))


@pytest.fixture
def settings(small, tmp_path):
    (tmp_path / "glove.txt").write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in VECTORS.items()))
    return small | {"word_vectors": tmp_path / "glove.txt"}


def embedded(model, tokenizer, words):
    ids = tokenizer(words, is_split_into_words=True, return_tensors="pt")["input_ids"][0]
    return model.get_input_embeddings().weight.detach()[ids].numpy()


@pytest.mark.parametrize(
    ("lowercase", "sources"),
    [
        (False, {"Paris": "Paris", "paris": "paris", "Lisbon": "lisbon", "Oslo": "oslo", "TOKYO": "Tokyo"}),
        (True, {"Paris": "paris", "Lisbon": "lisbon", "Merkel": "MERKEL", "tokyo": "Tokyo"}),
    ],
)
def test_a_word_gets_its_own_vector_or_that_of_another_case(settings, lowercase, sources):
    trainer = hf_reprlearn.build_trainer("quickstart", lowercase=lowercase, **settings)
    actual = embedded(trainer.model, trainer.processing_class, list(sources))
    np.testing.assert_array_equal(actual, [VECTORS[word] for word in sources.values()])


@pytest.mark.parametrize("frozen", [False, True], ids=["tuned", "frozen"])
def test_only_tuned_vectors_of_training_words_move(settings, frozen):
    run = hf_reprlearn.train(
        "quickstart", freeze_word_vectors=frozen, weight_decay=0.1, **settings | {"num_train_epochs": 3}
    )
    folder = settings["output_dir"]
    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    seen, unseen = embedded(model, tokenizer, ["visited", "Oslo"])
    assert np.array_equal(seen, VECTORS["visited"]) == frozen
    assert np.array_equal(unseen, VECTORS["oslo"])
    assert ("envoy" in tokenizer.get_vocab()) != frozen
    torch.testing.assert_close(dict(run.model.base_model.named_parameters()), dict(model.named_parameters()))
    assert run.results["data"]["word_vectors"] == {
        "source": "glove.txt",
        "coverage": round(5 / 19, 4),
        "words": {"exact": 4, "other_case": 1, "spelt": 0, "missing": 14},
        "unseen_words_kept": 2,
        "size": 6,
        "frozen": frozen,
    }
    assert "`glove.txt`, which cover 26.3%" in (folder / "README.md").read_text(encoding="utf-8")


def test_training_a_part_of_the_table_equals_training_a_table_of_that_part(settings):
    def trained(keep):
        own = {"num_train_epochs": 3, "output_dir": settings["output_dir"] / str(keep)}
        trainer = hf_reprlearn.build_trainer("quickstart", keep_unseen_words=keep, **settings | own)
        return trainer, trainer.model.state_dict()

    (small, start), (large, state) = trained(False), trained(True)
    table = "encoder.embedder.input_ids.weight"
    large.model.load_state_dict(start | {table: torch.cat([start[table], state[table][len(start[table]) :]])})
    for trainer in (small, large):
        torch.manual_seed(0)
        trainer.train()
    result = large.model.state_dict()
    torch.testing.assert_close(result | {table: result[table][:-2]}, small.model.state_dict())


def test_a_killed_run_resumes_exactly_and_two_processes_train(settings, tmp_path):
    settings |= {"per_device_train_batch_size": 4, "num_train_epochs": 3, "use_cpu": True}
    assert in_processes(1, train, "quickstart", settings | {"output_dir": tmp_path / "whole"}) == [0]
    assert in_processes(1, train, "quickstart", settings, 6) == [-signal.SIGKILL]
    assert in_processes(1, train, "quickstart", settings | {"resume_from_checkpoint": True}) == [0]
    resumed, whole = (load_file(tmp_path / name / "model.safetensors") for name in ("out", "whole"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert in_processes(2, train, "quickstart", settings | {"output_dir": tmp_path / "two"}) == [0, 0]


def test_fasttext_spells_the_words_that_it_lacks(settings, tmp_path):
    model, tokenizer = small_model(FastTextModel)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "fasttext")
    trainer = hf_reprlearn.build_trainer("quickstart", **settings | {"word_vectors": tmp_path / "fasttext"})
    actual = embedded(trainer.model, trainer.processing_class, ["Lisbon", "goat"])
    np.testing.assert_allclose(actual, hf_reprlearn.embed(model, ["lisbon", "goat"], tokenizer), atol=1e-6)


def test_an_encoders_embeddings_serve_whole_words_or_its_own_pieces(settings, stock_folders):
    source = stock_folders["bert"]
    table, pieces = (
        AutoModel.from_pretrained(source).get_input_embeddings().weight.detach(),
        AutoTokenizer.from_pretrained(source),
    )
    trainer = hf_reprlearn.build_trainer("quickstart", **settings | {"word_vectors": source})
    expected = table[pieces.convert_tokens_to_ids(["vis", "##ited"])].mean(0)
    np.testing.assert_allclose(embedded(trainer.model, trainer.processing_class, ["visited"])[0], expected, atol=1e-6)
    trainer = hf_reprlearn.build_trainer("quickstart", tokenizer_name=source, **settings | {"word_vectors": source})
    torch.testing.assert_close(trainer.model.get_input_embeddings().weight.detach(), table)


def test_vectors_can_be_reduced_without_being_centred(settings):
    flags = {"lowercase": False, "embedding_size": 3, "center_word_vectors": False}
    trainer = hf_reprlearn.build_trainer("quickstart", **flags, **settings)
    reduced = embedded(trainer.model, trainer.processing_class, WORDS)
    table = np.array([VECTORS[word] for word in [*WORDS, "lisbon"]])
    np.testing.assert_allclose(abs(reduced), abs(table @ np.linalg.svd(table)[2][:3].T)[:-1], atol=1e-4)


def test_vectors_can_be_reduced_and_scaled(settings):
    trainer = hf_reprlearn.build_trainer("quickstart", lowercase=False, embedding_size=3, **settings)
    reduced = embedded(trainer.model, trainer.processing_class, WORDS)
    table = np.array([VECTORS[word] for word in [*WORDS, "lisbon"]])  # which "Lisbon" has too
    expected = (table - table.mean(0)) @ np.linalg.svd(table - table.mean(0))[2][:3].T
    np.testing.assert_allclose(abs(reduced), abs(expected[:-1]), atol=1e-4)
    trainer = hf_reprlearn.build_trainer("quickstart", word_vector_length=2, **settings)
    actual = embedded(trainer.model, trainer.processing_class, ["oslo"])[0]
    np.testing.assert_allclose(actual, 2 * VECTORS["oslo"] / np.linalg.norm(VECTORS["oslo"]), atol=1e-6)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"embedding_size": 7}, "more than the 6"),
        ({"word_vectors": "absent.vec"}, "absent.vec does not exist"),
        ({"word_vectors": None, "freeze_word_vectors": True}, "needs vectors"),
        ({"model_name_or_path": "out"}, "Leave one out"),
    ],
    ids=str,
)
def test_a_mistake_is_explained(settings, overrides, message):
    with pytest.raises(UserError, match=message):
        hf_reprlearn.train("quickstart", **settings | overrides)


def test_vectors_of_another_language_are_refused(settings):
    settings["word_vectors"].write_text("ночь 0.5 1.5\nдень 1.5 2.5\n", encoding="utf-8")
    with pytest.raises(UserError, match="no word of the training text"):
        hf_reprlearn.train("quickstart", **settings)
