"""Pretraining on images, and what takes the encoder from there: `embed`, `probe`, fine-tuning and transformers."""

import json
from functools import partial

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hf_reprlearn
from hf_reprlearn import CnnConfig, CnnModel, ImageCollator, UserError, load_corpus
from hf_reprlearn.analysis.probing.images import ImageLayers, Images
from tests.image_support import picture, write_classes, write_splits
from tests.stored.store import STORED
from tests.workers import command

TINY = {"hidden_sizes": [8, 16], "image_size": 16}
assert_same = partial(torch.testing.assert_close, rtol=0, atol=0)


def train(recipe, data, output_dir, **flags):
    flags = {"max_steps": 2, "per_device_train_batch_size": 8, "use_cpu": True} | flags
    return hf_reprlearn.train(f"cifar10/{recipe}", data_dir=data, output_dir=output_dir, **flags)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_splits(tmp_path_factory.mktemp("images"))


@pytest.fixture(scope="module")
def encoder(data, tmp_path_factory):
    train("rotation", data, folder := tmp_path_factory.mktemp("rotation"), max_steps=40, **TINY)
    return folder


@pytest.fixture(scope="module")
def classifier(data, encoder, tmp_path_factory):
    train("classify", data, folder := tmp_path_factory.mktemp("classifier"), model_name_or_path=encoder, max_steps=40)
    return folder


def test_rotation_is_learnt(encoder, data):
    scores = hf_reprlearn.evaluate(encoder, data_dir=data)
    assert scores["accuracy"] > 0.9 and scores["majority_baseline"] == 0.25


def test_colours_are_learnt_where_the_grey_shows_them(data, tmp_path):
    run = train("colorization", data, tmp_path, max_steps=60, learning_rate=0.02, **TINY)
    assert run.results["metrics"]["test"]["accuracy"] > 2 * run.results["metrics"]["test"]["majority_baseline"]


def test_grey_images_teach_no_colour(tmp_path):
    Image.fromarray(picture("red")[..., 0]).save(tmp_path / "a.png")
    with pytest.raises(UserError, match="only grey images"):
        train("colorization", tmp_path, tmp_path / "out", **TINY)


def test_embed_gives_a_folders_rows_in_the_order_of_their_paths(encoder, data, tmp_path):
    paths = sorted((data / "test").glob("*/*"))
    status, _, err = command("embed", encoder, "--input_file", data / "test", "--output_file", tmp_path / "a.npy")
    assert status == 0, err
    vectors = np.load(tmp_path / "a.npy")
    assert vectors.shape == (9, 64)
    np.testing.assert_allclose(vectors, [hf_reprlearn.embed(encoder, path) for path in paths], atol=1e-5)
    arrays = np.stack([np.asarray(Image.open(path)) for path in paths])
    np.testing.assert_allclose(hf_reprlearn.embed(CnnModel.from_pretrained(encoder), arrays), vectors, atol=1e-5)


def test_an_array_that_may_have_its_channels_first_is_refused(encoder):
    model, greys = CnnModel.from_pretrained(encoder), np.stack([picture("red", at)[..., 0] for at in range(5)])
    for count in (3, 4):
        with pytest.raises(UserError, match="If the channels come first"):
            hf_reprlearn.embed(model, greys[:count])
    np.testing.assert_allclose(hf_reprlearn.embed(model, greys)[:3], hf_reprlearn.embed(model, [*greys[:3]]), atol=1e-5)


def test_a_list_of_paths_starts_from_its_folder(classifier, data):
    (listing := data / "paths.txt").write_text("test/red/00.png\ntest\\blue\\01.png\n")
    status, out, err = command("predict", classifier, "--input_file", listing)
    listing.unlink()
    assert status == 0, err
    found = [(each["file"], each["label"]) for each in map(json.loads, out.splitlines())]
    assert found == [(str(data / "test/red/00.png"), "red"), (str(data / "test/blue/01.png"), "blue")]


def test_the_collator_names_the_size_that_images_must_be_read_at(classifier, data):
    collator = ImageCollator(CnnConfig.from_pretrained(classifier))
    with pytest.raises(UserError, match="Pass image_size=16 to load_corpus"):
        collator([load_corpus(data / "test", "image-classification")[0]])
    row = load_corpus(data / "test", "image-classification", image_size=16)[0]
    assert_same(collator([row]), collator([{"image": data / "test/blue/00.png", "label": "blue"}]))


@pytest.mark.parametrize("task", [None, "sentence-similarity"])
def test_export_advises_nothing_that_needs_text(task, classifier, tmp_path):
    pytest.importorskip("onnxruntime")
    with pytest.raises(UserError, match=r"Only models that read text can\.$"):
        hf_reprlearn.export(classifier, tmp_path / "out", task=task)


def test_predict_names_each_file_of_a_folder(classifier, data):
    status, out, err = command("predict", classifier, "--input_file", data / "test")
    assert status == 0, err
    found = {each["file"]: each["label"] for each in map(json.loads, out.splitlines())}
    assert found == {str(path): path.parent.name for path in (data / "test").glob("*/*")}


@pytest.mark.parametrize("shape", [(16, 16), (37, 50), (91, 40)])
def test_the_stock_pipeline_and_image_processor_agree_with_ours(shape, classifier):
    image = Image.fromarray(picture("green", 0, *shape))
    ours = hf_reprlearn.pipeline(model=classifier)(image, top_k=None)
    stock = transformers.pipeline("image-classification", model=str(classifier))(image)
    assert stock == [pytest.approx(each, abs=1e-3) for each in ours]
    vectors = transformers.pipeline("image-feature-extraction", model=str(classifier))(image, pool=True)
    np.testing.assert_allclose(vectors[0], hf_reprlearn.embed(classifier, image), atol=0.02)


def test_a_probe_scores_as_scikit_learn_does_on_the_vectors_of_embed(encoder, data, tmp_path):
    for at, path in enumerate(sorted(write_classes(tmp_path, 20).glob("*/*"))):
        path.rename(tmp_path / ("blue", "green", "red")[at * at % 7 % 3] / f"new{at}.png")  # so that no score is 1
    result = hf_reprlearn.probe(encoder, train_file=tmp_path, validation_file=data / "test")
    assert [(row["width"], "random" in row) for row in result["layers"]] == [(12, True), (32, True), (64, True)]
    paths, top = sorted(tmp_path.glob("*/*")), result["layers"][-1]
    vectors, labels = hf_reprlearn.embed(encoder, paths), [path.parent.name for path in paths]
    reference = make_pipeline(StandardScaler(), LogisticRegression(C=1 / top["penalty"])).fit(vectors, labels)
    assert top["train"] == pytest.approx(reference.score(vectors, labels), abs=0.02) and top["train"] < 1


def test_images_without_labels_are_clustered(encoder, data):
    status, out, err = command("probe", encoder, "--input_file", data / "train", "--num_clusters", 3, "--layer", 0)
    assert status == 0, err
    groups = json.loads(out)["clusters"]["groups"]
    assert sorted(sorted({name.split("/")[0] for name in each["examples"]}) for each in groups) == [
        ["blue"],
        ["green"],
        ["red"],
    ]


def test_the_untrained_control_has_the_statistics_of_the_training_images(encoder, data):
    images = Images.draw(load_corpus(data / "train", "image-classification", image_size=16), 100, 0)
    trained = CnnModel.from_pretrained(encoder)
    control = ImageLayers(trained).control(0, images).encoder
    seen, norm = [], control.blocks[-1].norms[-1]
    norm.register_forward_hook(lambda _, inputs, output: seen.append(output.clone()))
    hf_reprlearn.embed(control, sorted((data / "train").glob("*/*")))
    spread, mean = torch.std_mean(torch.cat(seen), (0, 2, 3))
    assert mean.abs().max() < 0.05 and (spread - 1).abs().max() < 0.05
    assert_same(trained.state_dict(), CnnModel.from_pretrained(encoder).state_dict())


def test_a_frozen_encoder_keeps_its_weights_its_statistics_and_its_image_size(encoder, data, tmp_path):
    model = train("classify", data, tmp_path, model_name_or_path=encoder, freeze_encoder=True).model
    assert_same(model.base_model.state_dict(), CnnModel.from_pretrained(encoder).state_dict())
    assert (model.config.image_size, model.config.labels) == (16, ["blue", "green", "red"])


@pytest.mark.parametrize(("recipe", "keeps_head"), [("rotation", True), ("relative-position", False)])
def test_pretraining_goes_on_at_another_size_or_under_another_task(recipe, keeps_head, encoder, data, tmp_path):
    model = train(recipe, data, tmp_path, model_name_or_path=encoder, image_size=24, learning_rate=0).model
    saved = transformers.AutoModelForPreTraining.from_pretrained(encoder)
    assert_same(dict(model.base_model.named_parameters()), dict(saved.base_model.named_parameters()))
    assert torch.equal(model.classifier.weight, saved.classifier.weight) == keeps_head
    assert (model.config.image_size, model.config.num_labels) == (24, 4 if keeps_head else 8)
    assert json.loads((tmp_path / "preprocessor_config.json").read_text())["size"] == {"shortest_edge": 24}


@pytest.mark.parametrize("flags", [{"ema_decay": 0.9}, {"cross_validation": 2}, {"bf16": True}], ids=str)
def test_general_options_work_with_batch_normalisation(flags, data, tmp_path):
    run = train("classify", data, tmp_path, max_steps=30, learning_rate=0.02, **TINY, **flags)
    assert run.results["metrics"]["test"]["accuracy"] == 1


def test_batch_normalisation_takes_a_single_value():
    model = CnnModel(CnnConfig(hidden_sizes=[4], normalization="batch"))
    image = torch.rand(1, 3, 2, 2)
    assert_same(model.train()(image).pooler_output, model.eval()(image).pooler_output)


def test_a_model_or_an_option_for_other_inputs_is_refused(encoder, data, tmp_path):
    tagger = STORED / "format-1/RecurrentForTokenClassification"
    (table := tmp_path / "a.csv").write_text("a,b,label\n1,2,x\n3,4,y\n")
    numeric = partial(hf_reprlearn.train, "numeric/mlp", train_file=table, output_dir=tmp_path / "out")
    for call, message in (
        (partial(train, "classify", data, tmp_path / "out", model_name_or_path=tagger), "is for reprlearn-cnn"),
        (partial(train, "rotation", data, tmp_path / "out", max_seq_length=8), "reads images"),
        (partial(numeric, model_name_or_path=encoder), "reads images"),
        (partial(hf_reprlearn.embed, encoder, [], pooling="max"), "reads images"),
        (partial(hf_reprlearn.probe, encoder, data_dir=data, word="play"), "--word is for text"),
        (partial(hf_reprlearn.probe, tagger, train_file=table, image_column_name="a"), "image_column_name"),
        (partial(hf_reprlearn.pipeline, model=encoder), "reprlearn embed"),
    ):
        with pytest.raises(UserError, match=message):
            call()
