import json
import math
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file
from transformers import AutoModel, AutoTokenizer

import hf_reprlearn
from hf_reprlearn import MlpConfig, MlpForClassification, UserError, plot
from hf_reprlearn.analysis.dynamics import gradient_norms
from hf_reprlearn.nn import RecurrentStack
from reprlearn_cli import main
from tests.text_support import labelled_rows, write_table
from tests.translation_support import pair_rows

STORED = Path(__file__).parents[1] / "stored" / "format-1"
TEXT = "Paris thanked Ada"


def picture(figure, panel=0):
    return np.ma.filled(figure.axes[panel].images[0].get_array(), np.nan)


def ticks(labels):
    return [label.get_text() for label in labels]


def weights(folder, ending):
    return [values for name, values in sorted(load_file(folder / "model.safetensors").items()) if name.endswith(ending)]


def test_training_curves_are_what_the_run_logged(trained):
    folder, run = trained
    panels = {axes.get_title(): axes for axes in plot("training", folder).axes}
    steps, scores = panels["f1"].lines[0].get_data()
    assert (
        len(steps) == 8
        and scores[list(steps).index(run.results["best_step"])] == run.results["metrics"]["validation"]["f1"]
    )
    assert len(panels["loss"].lines) == 2


def test_attention_is_that_of_the_stock_model(stock_folders):
    folder = stock_folders["bert"]
    model = AutoModel.from_pretrained(folder, attn_implementation="eager")
    inputs = AutoTokenizer.from_pretrained(folder)("The met", "Ada", return_tensors="pt")
    figure = plot("attention", folder, "The met", "Ada", layer=1, head=1)
    assert picture(figure) == pytest.approx(
        model(**inputs, output_attentions=True).attentions[0][0, 1].detach().numpy()
    )
    assert ticks(figure.axes[0].get_xticklabels())[:4] == ["[CLS]", "The", "met", "[SEP]"]
    assert picture(plot("attention", STORED / "PackedGptForCausalLM", TEXT), 1)[0, 1:].sum() == 0


def test_an_alignment_is_that_of_the_pipeline(translator):
    run = translator[1]
    source = pair_rows(1)[0]["source"]
    found = hf_reprlearn.pipeline("translation", run.model, tokenizer=run.tokenizer)(source, return_alignment=True)[0]
    figure = plot("alignment", run.model, source, tokenizer=run.tokenizer)
    assert picture(figure) == pytest.approx(np.array(found["alignment"]["weights"]), abs=1e-3)
    assert ticks(figure.axes[0].get_yticklabels()) == found["translation_text"].split()


def test_bidafs_similarity_gives_its_attention():
    folder, pair = STORED / "BidafForQuestionAnswering", ("Who thanked", TEXT)
    inputs = AutoTokenizer.from_pretrained(folder)(*pair, return_tensors="pt")
    expected = AutoModel.from_pretrained(folder)(**inputs, output_attentions=True).attentions[0][0, -3:]
    found = torch.tensor(picture(plot("similarity", folder, *pair))).T.softmax(1)
    assert torch.allclose(found, expected, atol=1e-5)


def test_transitions_run_from_rows_to_columns(trained):
    crf, figure = trained[1].model.tagger.crf, plot("transitions", trained[0])
    rows, columns = ticks(figure.axes[0].get_yticklabels()), ticks(figure.axes[0].get_xticklabels())
    cell = {(a, b): picture(figure)[i, j] for i, a in enumerate(rows) for j, b in enumerate(columns)}
    begin, inside = crf.labels.index("B-PER"), crf.labels.index("I-PER")
    assert cell["B-PER", "I-PER"] == crf.transitions[begin, inside]
    assert (
        cell["(start)", "B-PER"] == crf.start_transitions[begin]
        and cell["I-PER", "(end)"] == crf.end_transitions[inside]
    )
    assert np.isnan([cell["O", "I-PER"], cell["(start)", "I-LOC"]]).all()


def test_layer_weights_positions_and_hidden_units_are_the_models_own():
    folder = STORED / "RecurrentForTokenClassification-on-bert"
    shares = np.concatenate([np.exp(each) / np.exp(each).sum() for each in weights(folder, ".weights")])
    assert [bar.get_height() for bar in plot("layer_weights", folder).axes[0].patches] == pytest.approx(shares)
    sinusoids = picture(plot("positions", STORED / "TransformerForTranslation-transformer", max_items=5))
    assert len(sinusoids) == 5 and sinusoids[3, :2] == pytest.approx([math.sin(3), math.cos(3)])
    folder = STORED / "CompositeForTokenClassification"
    assert np.array_equal(picture(plot("positions", folder)), weights(folder, "position_embeddings.weight")[0][:128])
    model = MlpForClassification(MlpConfig(num_features=6, image_shape=[2, 3], hidden_sizes=[3]))
    second = model.encoder.layers[0][0].weight[1].detach().view(2, 3).numpy()
    assert picture(plot("hidden-units", model))[:2, 4:] == pytest.approx(second / abs(second).max())
    assert picture(plot("hidden-units", STORED / "MlpForClassification")).ndim == 2


def test_a_projection_of_three_vectors_keeps_their_distances(trained, tmp_path):
    texts = [TEXT, "Rain", "Angela Merkel"]
    points, vectors = (
        plot("projection", trained[0], *texts).axes[0].collections[0].get_offsets(),
        hf_reprlearn.embed(trained[0], texts),
    )
    distances = [np.linalg.norm(each - np.roll(each, 1, axis=0), axis=1) for each in (points, vectors)]
    assert distances[0] == pytest.approx(distances[1], rel=1e-4)
    table = write_table(tmp_path / "texts.csv", labelled_rows("single", 30))
    figure = plot("projection", trained[0], input_file=table, method="tsne", max_items=20)
    assert ticks(figure.legends[0].texts) == ["animal", "metal", "place"]
    assert sum(len(each.get_offsets()) for each in figure.axes[0].collections) == 20
    assert len(plot("projection", STORED / "SkipGramModel", max_items=4).axes[0].texts) == 4
    model = STORED / "MlpForAutoencoding-mlp-vae"
    size = json.loads((model / "config.json").read_text())["num_features"]
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((9, size)))
    np.save(tmp_path / "y.npy", np.arange(9) % 2)
    figure = plot("projection", model, input_file=tmp_path / "x.npy", labels_file=tmp_path / "y.npy")
    assert [len(each.get_offsets()) for each in figure.axes[0].collections] == [5, 4]


@pytest.mark.parametrize("unit", [1, -1])
def test_the_gates_of_either_direction_give_the_units_output(unit, trained):
    model, tokenizer, _ = trained[1]
    unit %= model.config.hidden_size
    states = model.encoder(**tokenizer(TEXT, return_tensors="pt")).last_hidden_state[0, :, unit].detach().numpy()
    upper, lower = plot("gates", trained[0], TEXT, unit=unit).axes
    assert upper.lines[2].get_ydata() * np.tanh(lower.lines[0].get_ydata()) == pytest.approx(states, abs=1e-5)
    patches = plot("unit", trained[0], TEXT, unit=unit).axes[0].patches
    expected = matplotlib.colormaps["coolwarm"](0.5 + states / abs(states).max() / 2)
    assert np.array([patch.get_facecolor() for patch in patches]) == pytest.approx(expected, abs=0.02)


def test_a_gradient_shrinks_by_the_recurrent_weight_of_a_linear_cell(trained):
    stack = RecurrentStack(3, 3, cell="rnn", bidirectional=False)
    matrices = {"weight_ih_l0": torch.eye(3), "weight_hh_l0": 0.25 * torch.eye(3)}
    stack.layers[0][0].load_state_dict(matrices | dict.fromkeys(("bias_ih_l0", "bias_hh_l0"), torch.zeros(3)))
    assert torch.allclose(
        gradient_norms(stack, torch.zeros(2, 99, 3)).log(), math.log(0.25) * torch.arange(99).double()
    )
    elman, _, _, open_lstm = (line.get_ydata()[-1] for line in plot("gradients").axes[0].lines)
    assert 0 < 1000 * elman < open_lstm < 1
    lines = plot("gradients", trained[0], STORED / "Seq2SeqForTranslation-sutskever").axes[0].lines
    assert [len(line.get_ydata()) for line in lines] == [41, 41]


def test_the_command_writes_png_and_svg_in_which_text_stays_text(trained, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [r"$\frac{$ or $5", "<b>&\x01", TEXT]
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert main(["plot", "projection", str(trained[0]), *texts, "--output_file", "a.SVG"]) == 0
    assert {texts[0], "<b>& "} <= set(ElementTree.parse("a.SVG").getroot().itertext())
    assert main(["plot", "unit", str(trained[0]), TEXT, "--layer", "0"]) == 0
    assert Image.open("unit.png").format == "PNG"
    assert main(["plot", "unit", str(trained[0]), TEXT]) == 2
    assert "--overwrite" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kind", "inputs", "options", "message"),
    [
        ("atention", [], {}, "Did you mean 'attention'"),
        ("attention", [], {}, r"takes MODEL TEXT \[TEXT_PAIR\]"),
        ("attention", [TEXT], {}, "no self-attention"),
        ("attention", [TEXT], {"unit": 1}, "It takes layer, head"),
        ("similarity", [TEXT, TEXT], {}, "not a BiDAF"),
        ("alignment", [TEXT], {}, "not for translation"),
        ("gates", [""], {}, "has 0 tokens"),
        ("gates", [TEXT], {"layer": 0}, "has 1 to 1"),
        ("unit", [TEXT], {"unit": 10**6}, "does not exist"),
        ("unit", ["a " * 2000], {}, "from 1 to 1000"),
        ("projection", [TEXT], {}, "3 or more"),
        ("probe", [], {}, "--train_file"),
        ("positions", [], {}, "no vectors for positions"),
        ("layer-weights", [], {}, "--contextual_model"),
        ("hidden-units", [], {}, "not a feed-forward"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_plot_that_does_not_fit_is_explained(kind, inputs, options, message, trained):
    with pytest.raises(UserError, match=message):
        plot(kind, trained[0], *inputs, **options)


def test_probes_of_different_tasks_are_not_drawn_together():
    def result(model, data):
        shared = {"layers": [{"validation": 0.5}], "baseline": {"validation": 0.2}, "metric": "accuracy"}
        return shared | {"model": model, "data": {"name": data}}

    legend = hf_reprlearn.plot("probe", result("a/seed-1", "x"), result("b/seed-1", "x")).legends[0]
    assert ticks(legend.get_texts())[:2] == ["a/seed-1", "b/seed-1"]
    with pytest.raises(UserError, match="not of one task"):
        hf_reprlearn.plot("probe", result("a", "x"), result("a", "y"))
