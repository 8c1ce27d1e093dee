import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.decomposition import PCA
from transformers import AutoModel

import hf_reprlearn
from hf_reprlearn import DenoisingCollator, KlAnnealing, UserError
from tests.document_support import documents, write_documents
from tests.support import run_card
from tests.workers import command

SENTENCES = sorted({line for lines in documents() for line in lines})
QUICK = {"warmup_steps": 0, "eval_steps": 1000, "learning_rate": 0.02}


def bars(count, seed=0):
    """Pictures of 4 x 4 with one white row, which is their class, under a little noise."""
    draws = np.random.default_rng(seed)
    rows, pictures = draws.integers(4, size=count), draws.integers(30, size=(count, 4, 4), dtype=np.uint8)
    pictures[range(count), rows] = 255
    return pictures, rows


def on_bars(recipe, folder, **overrides):
    folder.mkdir(exist_ok=True)
    for name, seed in (("train", 0), ("test", 1)):
        np.savez(folder / f"{name}.npz", *bars(200, seed))
    files = {"train_file": folder / "train.npz", "test_file": folder / "test.npz", "output_dir": folder / "out"}
    shape = {"hidden_sizes": [16], "max_steps": 80} | (
        {} if "mlp" in recipe else {"latent_size": 2, "num_gap_steps": 5}
    )
    return hf_reprlearn.train(recipe, **QUICK | files | shape | overrides)


def on_sentences(recipe, folder, **overrides):
    folder.mkdir(exist_ok=True)
    text = write_documents(folder / "text.txt", documents())
    files = {"train_file": text, "validation_file": text, "output_dir": folder / "out"}
    shape = {} if "tsdae" in recipe else {"embedding_size": 16, "hidden_size": 24, "latent_size": 8, "dropout": 0}
    scoring = {"num_importance_samples": 3, "num_gap_steps": 2, "block_size": 24}
    return hf_reprlearn.train(recipe, **QUICK | files | shape | scoring | {"max_steps": 100} | overrides)


@pytest.fixture(scope="module")
def text_vae(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vae")
    return folder / "out", on_sentences("ptb/vae", folder, kl_weight=0.1, kl_annealing_share=0.8, max_steps=150)


def lines_of(*arguments):
    status, out, err = command(*arguments)
    assert status == 0, err
    return list(map(json.loads, out.splitlines()))


def test_a_network_learns_classes_and_is_used_in_every_way(tmp_path, monkeypatch, capsys, caplog):
    scores, out = (
        on_bars("mnist/mlp", tmp_path, optim="sgd", learning_rate=0.5).results["metrics"]["test"],
        tmp_path / "out",
    )
    pictures, rows = bars(200, 1)
    assert scores["accuracy"] == 1
    assert hf_reprlearn.evaluate(out, test_file=tmp_path / "test.npz") == scores
    assert [each["label"] for each in lines_of("predict", out, "--input_file", tmp_path / "test.npz")] == [
        *map(str, rows)
    ]
    [typed] = lines_of("predict", out, ", ".join(map(str, pictures[0].ravel())), "--top_k", 2)
    assert typed[0] == hf_reprlearn.pipeline(model=out)(pictures[0])
    hidden = AutoModel.from_pretrained(out)(torch.from_numpy(pictures)).last_hidden_state.detach()
    np.testing.assert_allclose(hf_reprlearn.embed(out, pictures), hidden, atol=1e-5)
    assert "reads 16 finite numbers, but got 2" in command("predict", out, "1 2")[2]
    np.savez(tmp_path / "named.npz", pictures / 255, np.array(list("abcd"))[rows])
    with pytest.raises(UserError, match="pass --rename_labels a=CLASS"):
        hf_reprlearn.evaluate(out, test_file=tmp_path / "named.npz")
    assert "in the same unit" not in caplog.text
    hf_reprlearn.pipeline(model=out)(pictures / 255, batch_size=8)
    assert "in the same unit" in caplog.text
    assert hf_reprlearn.push(out, "tester/bars", dry_run=True).endswith("tester/bars")
    assert "'label'" in run_card(out, monkeypatch, capsys)


def test_the_recipes_for_tables_take_columns_of_any_size_and_find_them_again_by_name(tmp_path):
    draws = np.random.default_rng(0)
    height = draws.normal(1.7, 0.1, 200)
    frame = pd.DataFrame({"metres": height, "grams": 40_000 * height + draws.normal(0, 100, 200)})
    frame.assign(label=np.where(height > 1.7, "tall", "short")).to_csv(tmp_path / "people.csv")
    (tmp_path / "new.csv").write_text("grams;metres\n76000;1,9\n60000;1,5\n76000;1,5\n")
    for name, own in (("mlp", {}), ("autoencoder", {"latent_size": 1})):
        data = {"train_file": tmp_path / "people.csv", "output_dir": tmp_path / name}
        hf_reprlearn.train(f"numeric/{name}", max_steps=60, **data, **QUICK, **own)
    classes, errors = (
        lines_of("predict", tmp_path / name, "--input_file", tmp_path / "new.csv") for name in ("mlp", "autoencoder")
    )
    assert [each["label"] for each in classes[:2]] == ["tall", "short"]
    assert errors[2]["error"] > 10 * max(errors[0]["error"], errors[1]["error"])
    assert errors[0]["reconstruction"] == pytest.approx([1.9, 76_000], rel=0.03)
    row = pd.Series({"grams": 76_000, "metres": 1.9})
    assert hf_reprlearn.pipeline(model=tmp_path / "mlp")(row) == pytest.approx(classes[0])
    assert lines_of("predict", tmp_path / "mlp", "-1.5,-60000")[0]["label"] == "short"
    assert "in order: `metres`, `grams`" in (tmp_path / "mlp/README.md").read_text()


def test_an_autoencoder_beats_pca_ranks_outliers_and_starts_a_classifier(tmp_path, monkeypatch, capsys):
    run, out = on_bars("mnist/autoencoder", tmp_path, validation_file=tmp_path / "test.npz"), tmp_path / "out"
    (train, _), (test, _) = bars(200), bars(200, 1)
    peer, scaled = PCA(2).fit(train.reshape(200, -1) / 255), test.reshape(200, -1) / 255
    expected = np.square(peer.inverse_transform(peer.transform(scaled)) - scaled).mean()
    assert run.results["data"]["test"]["pca_mse"] == pytest.approx(expected, rel=1e-4)
    model = hf_reprlearn.pipeline(model=out)
    mse = np.square(model.reconstruct(test) / 255 - scaled).mean()
    assert run.results["metrics"]["test"]["mse"] == pytest.approx(mse, rel=1e-4)
    assert mse < expected / 5
    errors = [each["error"] for each in model([*test, test[0].T])]
    assert (np.argmax(errors), np.mean(errors[:-1])) == (200, pytest.approx(mse, rel=1e-4))
    np.testing.assert_allclose(
        lines_of("embed", out, "--input_file", tmp_path / "test.npz"), model.encode(test), atol=1e-5
    )
    assert "no prior" in command("sample", out)[2]
    data = {"train_file": tmp_path / "train.npz", "output_dir": tmp_path / "classes"}
    classifier = hf_reprlearn.build_trainer("mnist/mlp", model_name_or_path=out, **data).model
    torch.testing.assert_close(classifier.base_model.state_dict(), run.model.base_model.state_dict())
    assert float(run_card(out, monkeypatch, capsys)) > 0


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"latent_type": "categorical", "num_latent_classes": 4},
        {"inference": "per_example", "inference_learning_rate": 1, "num_inference_steps": 8},
    ],
    ids=["gaussian", "categorical", "per example"],
)
def test_a_vae_draws_pictures_like_its_data(settings, tmp_path):
    scores = on_bars("mnist/vae", tmp_path, max_steps=150, **settings).results["metrics"]["test"]
    assert scores["importance_weighted_nll"] < scores["negative_elbo"] < 7  # of independent pixels it is 9.8
    assert scores["kl"] > 1
    drawn = np.array(lines_of("sample", tmp_path / "out", "--num_samples", 100, "--seed", 1)).reshape(100, 4, 4)
    assert np.mean((drawn.mean(2) > 128).sum(1) == 1) > 0.7
    between = ("--input_file", tmp_path / "test.npz", "--rows", 1, 3, "--num_samples", 12)
    assert lines_of("sample", tmp_path / "out", *between, "--output_file", tmp_path / "line.png") == []
    ends = hf_reprlearn.pipeline(model=tmp_path / "out").reconstruct(bars(200, 1)[0][[0, 2]]).reshape(2, 4, 4)
    grid = np.asarray(Image.open(tmp_path / "line.png"))
    assert grid.shape == (8, 40)
    np.testing.assert_allclose([grid[:4, :4], grid[4:, 4:8]], ends, atol=1)


def test_a_text_vae_is_scored_under_each_name_and_used_in_every_way(text_vae, monkeypatch, capsys):
    out, run = text_vae
    scores = run.results["metrics"]["validation"]
    assert (scores["bleu"] > 80, scores["collapsed"], scores["tokens"]) == (True, False, 160 * 6)
    assert scores["perplexity"] == pytest.approx(np.exp(scores["importance_weighted_nll"] / 6))
    assert (
        hf_reprlearn.evaluate(out, test_file=out.parent / "text.txt", num_importance_samples=3, num_gap_steps=2)
        == scores
    )
    usual, empty, odd = lines_of("predict", out, SENTENCES[0], "", "in . Paris Zoë quokka")
    assert usual["reconstruction"] == SENTENCES[0]
    assert usual["error"] < 0.3 < min(empty["error"], odd["error"])
    assert lines_of("sample", out, SENTENCES[0], SENTENCES[-1], "--num_samples", 4)[::3] == [
        SENTENCES[0],
        SENTENCES[-1],
    ]
    drawn = hf_reprlearn.sample(out, 20, seed=0)
    assert drawn == lines_of("sample", out, "--num_samples", 20, "--seed", 0)
    assert len(set(drawn) & set(SENTENCES)) > 4
    assert hf_reprlearn.pipeline(model=out).decode(hf_reprlearn.embed(out, SENTENCES[0])) == SENTENCES[0]
    assert "reconstruction" in run_card(out, monkeypatch, capsys)


def test_further_training_keeps_the_saved_code_and_a_temperature_asks_for_sampling(text_vae, tmp_path):
    out, run = text_vae
    data = dict.fromkeys(["train_file", "validation_file"], out.parent / "text.txt") | {"output_dir": tmp_path}
    further = hf_reprlearn.build_trainer("ptb/vae", model_name_or_path=out, **data).model
    torch.testing.assert_close(further.state_dict(), run.model.state_dict())
    torch.manual_seed(0)
    assert len(set(hf_reprlearn.pipeline(model=out).reconstruct([SENTENCES[0]] * 5, temperature=5.0))) > 1


def test_a_collapse_is_logged_and_warned_of(tmp_path, caplog, capsys):
    run = on_sentences("ptb/vae", tmp_path, max_steps=40, kl_annealing="none", free_bits=0, kl_weight=20)
    assert (
        run.results["metrics"]["validation"]["collapsed"],
        run.results["metrics"]["validation"]["active_units"],
    ) == (True, 0)
    assert "The posterior has collapsed" in caplog.text
    assert "has collapsed" in (tmp_path / "out/README.md").read_text()
    log = capsys.readouterr().err
    assert all(f"eval_{name} " in log for name in ("reconstruction_loss", "kl", "mutual_information", "active_units"))


def test_denoising_restores_corrupted_text_better(tmp_path):
    plain, denoising = (
        on_sentences(
            f"ptb/{name}", tmp_path / name, subwords=True, max_vocab_size=330, max_steps=150, pooling="mean"
        ).results["metrics"]["validation"]
        for name in ("autoencoder", "denoising")
    )
    assert plain["bleu"] > 95
    assert denoising["corrupted_bleu"] > plain["corrupted_bleu"] + 3


def test_a_hub_encoder_is_adapted_and_its_code_is_its_pooled_vector(stock_folders, tmp_path, small):
    run = on_sentences("sentence/tsdae", tmp_path, model_name_or_path=stock_folders["bert"], max_steps=3)
    codes, before = (hf_reprlearn.embed(folder, SENTENCES) for folder in (tmp_path / "out", stock_folders["bert"]))
    np.testing.assert_allclose(codes, hf_reprlearn.embed(tmp_path / "out", SENTENCES, pooling="mean"), atol=1e-5)
    assert np.abs(codes - before).max() > 0.01
    tagger = hf_reprlearn.build_trainer(
        "quickstart", model_name_or_path=tmp_path / "out", **small | {"output_dir": tmp_path / "tagger"}
    ).model
    torch.testing.assert_close(tagger.base_model.state_dict(), run.model.base_model.state_dict())


@pytest.mark.parametrize("tied", [True, False])
def test_a_hub_encoder_that_is_trained_further_keeps_its_kind_of_decoder(tied, stock_folders, tmp_path):
    flags = {"model_name_or_path": stock_folders["bert"], "tied_decoder": tied, "max_eval_samples": 2}
    first = on_sentences("sentence/tsdae", tmp_path, max_steps=1, **flags)
    assert ("bleu" in first.results["metrics"]["validation"]) != tied
    files = {"model_name_or_path": tmp_path / "out", "train_file": tmp_path / "text.txt"}
    files |= {"validation_file": tmp_path / "text.txt", "output_dir": tmp_path / "again"}
    again = hf_reprlearn.build_trainer("sentence/tsdae", **files).model
    torch.testing.assert_close(again.state_dict(), first.model.state_dict())


def test_a_tied_decoder_has_no_number_of_layers_of_its_own(tmp_path):
    with pytest.raises(UserError, match="Add --tied_decoder false"):
        on_sentences("sentence/tsdae", tmp_path, num_decoder_layers=2)


@pytest.mark.parametrize(("train", "recipe"), [(on_sentences, "ptb/vae"), (on_bars, "mnist/denoising")])
def test_a_resumed_run_ends_where_an_unbroken_one_does(train, recipe, tmp_path):
    exact = {"max_steps": 14, "eval_steps": 7, "load_best_model_at_end": False, "kl_annealing": "cyclical"}
    exact |= {"delete_probability": 0.2} if train is on_sentences else {}
    whole = train(recipe, tmp_path, keep_checkpoints=True, **exact).model
    shutil.copytree(tmp_path / "out/checkpoint-7", tmp_path / "again/checkpoint-7")
    resumed = train(recipe, tmp_path, output_dir=tmp_path / "again", resume_from_checkpoint=True, **exact).model
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_the_kl_weight_rises_in_each_cycle():
    model, shares = SimpleNamespace(), []
    for step in range(16):
        KlAnnealing(0.5, 2).on_step_begin(None, SimpleNamespace(global_step=step, max_steps=16), None, model)
        shares.append(model.kl_share)
    assert shares == [0, 0.25, 0.5, 0.75, 1, 1, 1, 1] * 2


@pytest.mark.parametrize(
    ("recipe", "overrides", "message"),
    [
        ("mnist/vae", {"feature_scaling": "standard"}, "need them from 0 to 1"),
        ("mnist/vae", {"latent_type": "categorical", "gradient_estimator": "reparameterization"}, "score_function"),
        ("mnist/vae", {"kl_annealing": "cosine"}, "not one of none"),
        ("mnist/autoencoder", {"inference": "per_example"}, "is for a VAE"),
        ("mnist/autoencoder", {"mask_probability": 25}, "not a probability"),
        ("mnist/mlp", {"latent_size": 3}, "not a key of mlp"),
        ("mnist/mlp", {"max_seq_length": 30}, "is for text"),
        ("mnist/mlp", {"model_type": "recurrent"}, "not one of mlp"),
    ],
    ids=str,
)
def test_a_bad_key_is_explained(recipe, overrides, message, tmp_path):
    with pytest.raises(UserError, match=message):
        on_bars(recipe, tmp_path, **overrides)
    assert not (tmp_path / "out").exists()


def test_text_and_numbers_are_not_mixed_up(text_vae, tmp_path):
    with pytest.raises(UserError, match="reads text"):
        on_bars("mnist/mlp", tmp_path, model_name_or_path=text_vae[0])
    with pytest.raises(UserError, match="mlp is not one of"):
        hf_reprlearn.build_trainer("glue/bilstm", model_type="mlp")


def test_a_long_text_is_read_whole_unless_it_is_to_be_cut(text_vae):
    run, parts = hf_reprlearn.pipeline(model=text_vae[0]), [SENTENCES[0], SENTENCES[-1]] * 16
    run.runner.collator.longest = len(run.tokenizer(parts[0])["input_ids"])
    whole, alone = run(text := "\n\n".join(parts)), run(parts)
    assert whole == {
        "reconstruction": "\n\n".join(each["reconstruction"] for each in alone),
        "error": pytest.approx(np.mean([each["error"] for each in alone]), abs=1e-5),
    }
    assert run.reconstruct(text) == whole["reconstruction"]
    np.testing.assert_allclose(run.encode(text), run.encode(parts).mean(0), atol=1e-5)
    assert [each.get("truncated") for each in run([text, parts[0]], truncation=True)] == [True, None]


def test_the_recipe_starts_as_a_copier_and_copies_new_word_orders(tmp_path, caplog):
    draws = np.random.default_rng(0)
    for name, count in (("train", 1500), ("test", 60)):
        lines = [" ".join(f"w{word}" for word in draws.integers(40, size=6)) for _ in range(count)]
        (tmp_path / f"{name}.txt").write_text("\n".join(lines))
    options = {"train_file": tmp_path / "train.txt", "validation_file": tmp_path / "test.txt", "max_steps": 30}
    options |= {"embedding_size": 32, "hidden_size": 192, "eval_steps": 1000}

    def bleu(name, **changes):
        run = hf_reprlearn.train("ptb/autoencoder", output_dir=tmp_path / name, **options | changes)
        return run.results["metrics"]["validation"]["bleu"]

    assert bleu("mirrored") > 30
    assert "starts from random weights" not in caplog.text
    assert bleu("other", pooling="max") < 5
    assert "starts from random weights" in caplog.text


def test_word_vectors_have_a_rate_of_their_own_if_the_model_has_any(tmp_path):
    text = write_documents(tmp_path / "text.txt", documents())
    options = {"train_file": text, "output_dir": tmp_path / "out", "embedding_size": 4, "hidden_size": 8}
    trainer = hf_reprlearn.build_trainer("ptb/autoencoder", **options, learning_rate=0.1, embedding_learning_rate=0.5)
    rates = {weights: group["lr"] for group in trainer.create_optimizer().param_groups for weights in group["params"]}
    assert rates.pop(trainer.model.get_input_embeddings().weight) == 0.5
    assert list(rates.values()) == [0.1] * (len(list(trainer.model.parameters())) - 1)
    with pytest.raises(UserError, match="no word vectors"):
        on_bars("mnist/mlp", tmp_path / "bars", embedding_learning_rate=0.5)


def test_further_training_keeps_the_saved_pooling_and_so_the_decoder(tmp_path):
    first = on_sentences("ptb/autoencoder", tmp_path, pooling="last", max_steps=1, max_eval_samples=2)
    data = dict.fromkeys(["train_file", "validation_file"], tmp_path / "text.txt") | {"output_dir": tmp_path / "again"}
    again = hf_reprlearn.build_trainer("ptb/autoencoder", model_name_or_path=tmp_path / "out", **data).model
    assert again.config.pooling == "last"
    torch.testing.assert_close(again.state_dict(), first.model.state_dict())


def test_the_treebanks_recipes_split_punctuation_from_the_words_of_other_text(tmp_path):
    (text := tmp_path / "text.txt").write_text("Ein Hund läuft.\nEin Kind läuft, und lacht.\n" * 20, encoding="utf-8")
    options = {"train_file": text, "output_dir": tmp_path / "out", "embedding_size": 4, "hidden_size": 8}
    for flags, last in (({}, ["läuft", "."]), ({"is_split_into_words": True}, ["läuft."])):
        tokenizer = hf_reprlearn.build_trainer("ptb/autoencoder", **options, **flags).processing_class
        assert tokenizer.tokenize("Ein Hund läuft.") == ["Ein", "Hund", *last]


@pytest.mark.parametrize(
    ("text", "words"), [("the dog ran far", str.split), ("我们明天去北京", list), ("สวัสดีครับ", list)]
)
def test_noise_deletes_its_share_of_the_words_in_any_script(text, words):
    rows, tokenizer = [{"text": text, "seed": (seed,)} for seed in range(300)], SimpleNamespace(sep_token_id=0)
    assert DenoisingCollator(tokenizer, 64).corrupted(rows[:1]) == [text]
    noisy = DenoisingCollator(tokenizer, 64, delete_probability=0.3).corrupted(rows)
    assert np.mean([len(words(each)) for each in noisy]) / len(words(text)) == pytest.approx(0.7, abs=0.04)
    assert {word for each in noisy for word in words(each)} == set(words(text))
