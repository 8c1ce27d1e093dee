import gzip
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from datasets import ClassLabel, Dataset, DatasetDict, Image
from PIL import Image as Picture

import hf_reprlearn
from hf_reprlearn import DenoisingCollator, NumericCollator, UserError, WordTokenizer
from hf_reprlearn.nn.feed_forward import FeatureScaling
from hf_reprlearn.tasks.autoencoding.collator import WordNoise
from hf_reprlearn.tasks.numeric.data import NumericClassReader, NumericData
from hf_reprlearn.tasks.numeric.reading import read_numeric
from hf_reprlearn.tasks.numeric.rows import NumericOptions, TrainingLayout

FEATURES, LABELS = [[1.5, -2.0], [0.25, 300.0], [4.0, 0.0]], ["cat", "dog", "cat"]
LABELLED = {
    "clean.csv": "a,b,label\n1.5,-2,cat\n0.25,3e2,dog\n4,0,cat\n",
    "excel.csv": "\ufeffSales, 2024\r\n;;\r\na;b;Label;\r\n1,5;-2;cat;\r\n\r\n0,25;300;dog;\r\n4;0;cat;\r\n;;;\r\n",
    "declared.csv": "sep=|\nlabel|a|b\ncat|1.5|-2\ndog|.25|300\ncat|4.|0\n",
    "pandas.csv": ",0,1,label\n0,1.5,-2,cat\n1,0.25,300,dog\n2,4,0,cat\n",
    "iris.data": "1.5,-2,cat\n0.25,300,dog\n4,0,cat\n\n",
    "aligned.txt": "# id a b class\n  7  1.5   -2 cat\n  8 0.25  300 dog\n  9    4    0 cat\n",
    "quoted.tsv": '"a"\t"b"\t"label"\n"1.5"\t"-2"\t"cat"\n0.25\t300\tdog\n4\t0\tcat',
    "lists.jsonl": "".join(json.dumps({"x": x, "label": y}) + "\n" for x, y in zip(FEATURES, LABELS, strict=True)),
}


def write(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder / name


@pytest.mark.parametrize("name", LABELLED)
def test_a_table_is_read_as_people_save_it(name, tmp_path):
    rows = read_numeric(write(tmp_path, name, LABELLED[name]), NumericOptions(labels=True))
    assert (rows.features.tolist(), rows.labels.tolist(), rows.classes) == (FEATURES, LABELS, ["cat", "dog"])


def test_arrays_and_their_labels_are_read_from_every_container(tmp_path):
    np.save(tmp_path / "x.npy", FEATURES)
    np.save(tmp_path / "y.npy", LABELS)
    np.savez(tmp_path / "both.npz", y=LABELS, x=FEATURES)
    np.savetxt(tmp_path / "x.txt", FEATURES)
    pd.DataFrame(FEATURES, columns=["a", "b"]).assign(label=LABELS).to_parquet(tmp_path / "x.parquet")
    embedded = write(tmp_path, "x.jsonl", "".join(f"{row}\n" for row in FEATURES))
    texts = write(tmp_path, "texts.csv", "text,label\nOne,cat\nTwo,dog\nThree,cat\n")
    for given, labels in [
        (tmp_path / "x.npy", tmp_path / "y.npy"),
        (tmp_path / "x.txt", write(tmp_path, "y.txt", "cat\ndog\ncat\n")),
        (embedded, texts),
        (tmp_path / "both.npz", None),
        (tmp_path / "x.parquet", None),
        (pd.read_parquet(tmp_path / "x.parquet"), None),
        ((np.array(FEATURES), LABELS), None),
    ]:
        rows = read_numeric(given, NumericOptions(labels=True), labels)
        assert (rows.features.tolist(), rows.labels.tolist()) == (FEATURES, LABELS)
    corpus = hf_reprlearn.load_corpus(tmp_path / "x.npy", "numeric-classification", labels_file=texts)
    assert corpus.to_dict() == {"features": FEATURES, "label": LABELS}


def test_a_header_of_numbers_is_not_an_example_and_a_first_row_is_not_a_header(tmp_path):
    pd.DataFrame(np.eye(4)).to_csv(tmp_path / "frame.csv", index=False)
    assert read_numeric(tmp_path / "frame.csv", NumericOptions()).features.tolist() == np.eye(4).tolist()
    assert len(read_numeric(write(tmp_path, "bits.csv", "0,1\n0,1\n1,1\n"), NumericOptions())) == 3


def test_a_header_of_years_is_refused_and_truth_values_are_numbers(tmp_path):
    rows = "".join(f"{row % 3},{row},{row % 2}\n" for row in range(12))
    with pytest.raises(UserError, match="line 1 has rising numbers"):
        read_numeric(write(tmp_path, "years.csv", f"2019,2020,2021\n{rows}"), NumericOptions())
    assert len(read_numeric(write(tmp_path, "rising.csv", f"1,5,6\n{rows}"), NumericOptions())) == 13
    flags = write(tmp_path, "flags.csv", "a,b\n1,True\n2,FALSE\n")
    assert read_numeric(flags, NumericOptions()).features.tolist() == [[1, 1], [2, 0]]


def test_columns_are_matched_to_a_models_by_name_or_else_by_place(tmp_path):
    named = NumericOptions(known=TrainingLayout(2, ["a", "b"], "kind"))
    assert read_numeric(write(tmp_path, "a.csv", "note,B,a\nx,2,1\n"), named).features.tolist() == [[1, 2]]
    for text in ("1,2\n", "7,1,2\n"):
        assert read_numeric(
            write(tmp_path, "b.csv", text), NumericOptions(known=TrainingLayout(2, None, "1"))
        ).features.tolist() == [[1, 2]]
    with pytest.raises(UserError, match="lacks the features 'b'"):
        read_numeric(write(tmp_path, "c.csv", "a,c\n1,2\n"), named)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,label\n1,2,x\n3,,y\n", "line 3 has '' in column 'b'"),
        ("a,b,label\n1,nan,x\n3,4,y\n", "line 2 has 'nan' in column 'b'"),
        ("a,b,label\n?,?,x\n3,4,y\n5,6,x\n", r"line 2 has '\?' in column 'a'"),
        ("1,NA,3,x\n3,4,5,y\n", "--label_column_name"),
        ("a,b,label\n1,2,x\n3,y\n", "line 3 has 2 cells"),
        ("a;b;label\n1,5;2;x\n1.000;2;y\n", "one decimal mark"),
        ("a\tb\tlabel\n1,000\t2\tx\n", "'1,000' in column 'a'"),
        ("1,2,0\n3,4,1\n", "no header.*from 1 to 3"),
        ("1,?,3,0\n3,4,5,1\n", "no header.*'1, \\?, 3, 0'"),
        ("M,0.5,7\nF,0.25,9\n", "no header"),
        ("".join(f"s{row},0.5,1.5\n" for row in range(10)), "no header"),
        ("no,a,label\n" + "".join(f"{row},0.5,x\n" for row in range(10)), "column 'no' counts the rows"),
        ("index,a,label\n1.52,2,x\n", "1.52 in 'index', which may be an id or a feature"),
        ("a;b;label\n950;2;x\n1.200;2;y\n", "line 3 has '1.200', whose point may mark"),
        ("0,1,2,3\n3,0,0,1\n", "may be the header that pandas writes"),
        ("a,a,label\n1,2,x\n", "2 columns called 'a'"),
        ("a,label\n1,0.5\n2,1\n", "classes, and not scores"),
        ("a,b,label\n1,2,x\n3,4,\n", "line 3 needs one label"),
        ("text,label\nGood,pos\n", "no row of numbers"),
        ("\n\n", "is empty"),
    ],
)
def test_a_bad_table_is_explained(text, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_numeric(write(tmp_path, "bad.csv", text), NumericOptions(labels=True))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        ([[1.0], [np.inf]], "row 1 has a number"),
        ([1.0, 2.0], r"shape \(2,\)"),
        (np.array([[None]]), "Python objects"),
        ([[1.0], [2.0]], "2 examples, but .* 3 labels"),
    ],
)
def test_a_bad_array_is_explained(array, message, tmp_path):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(UserError, match=message):
        read_numeric(tmp_path / "x.npy", NumericOptions(labels=True), LABELS)


def test_bad_rows_are_skipped_with_their_labels_but_not_beside_a_file_of_labels(tmp_path):
    table = write(tmp_path, "a.csv", "a;b;label\nn.a.;1;cow\n1,5;-2;cat\n0,25;300;dog\n7;7;\n4;0;cat\n")
    corpus = hf_reprlearn.load_corpus(table, "numeric-classification", skip_bad_rows=True)
    assert corpus.to_dict() == {"features": FEATURES, "label": LABELS}
    rows = NumericClassReader(NumericData(test_file=str(table), skip_bad_rows=True)).load_split("test")
    assert rows.labels.tolist() == LABELS
    table, labels = write(tmp_path, "b.csv", "a,b\n1,2\n?,4\n5,6\n"), write(tmp_path, "y.txt", "cat\ndog\n")
    with pytest.raises(UserError, match=r"line 3.*No row can be skipped"):
        hf_reprlearn.load_corpus(table, "numeric-classification", labels_file=labels, skip_bad_rows=True)


def test_mnist_is_read_from_its_files_and_from_the_hubs_layout(data_dir, tmp_path, monkeypatch):
    test = read_numeric(data_dir / "mnist/t10k-images-idx3-ubyte.gz", NumericOptions(labels=True))
    assert (test.features.shape, test.image_shape, "".join(test.labels[:10])) == ((10_000, 784), [28, 28], "7210414959")
    assert Counter(test.labels)["1"] == 1135
    assert test.features.mean() / 255 == pytest.approx(0.1325, abs=1e-4)
    cut = gzip.decompress((data_dir / "mnist/t10k-images-idx3-ubyte.gz").read_bytes())[:5000]
    (tmp_path / "cut-idx3-ubyte").write_bytes(cut)
    with pytest.raises(UserError, match="cut short"):
        read_numeric(tmp_path / "cut-idx3-ubyte", NumericOptions())

    images = [Picture.fromarray(row.reshape(28, 28)) for row in test.features[:20]]
    hub = Dataset.from_dict({"image": images, "label": test.labels[:20].astype(int)})
    hub = hub.cast_column("image", Image()).cast_column("label", ClassLabel(names=list("0123456789")))
    monkeypatch.setattr(
        "datasets.load_dataset", lambda name, *_, **__: {"ylecun/mnist": DatasetDict(train=hub, test=hub)}[name]
    )
    found = NumericClassReader(NumericData(dataset_name="mnist")).load_splits(0, {}).test
    assert (found.features == test.features[:20]).all()
    assert (found.labels.tolist(), found.image_shape) == (test.labels[:20].tolist(), [28, 28])


def test_noise_is_in_scaled_units_and_leaves_the_labels_clean():
    torch.manual_seed(0)
    scaling, rows = FeatureScaling(2), [{"features": [20.0, 0.3]}] * 4000
    scaling.fit([[0, 0.1], [20, 0.3]], "standard")
    noisy, masked = (
        NumericCollator(scaling, **noise)(rows) for noise in ({"noise_std": 0.5}, {"mask_probability": 0.2})
    )
    assert (scaling(noisy["labels"]) - 1).abs().max() < 1e-6
    torch.testing.assert_close(scaling(noisy["features"]).std(0), torch.tensor([0.5, 0.5]), rtol=0.05, atol=0)
    assert (scaling(masked["features"]) == 0).float().mean().item() == pytest.approx(0.2, abs=0.015)
    scaling.fit([[0, 80]], "unit")
    drawn = NumericCollator(scaling, binarize=True)(rows)["labels"][:, 0]
    assert (drawn.unique().tolist(), drawn.mean().item()) == ([0, 80], pytest.approx(20, abs=2))


def test_each_corruption_of_words_has_its_rate():
    words, draws = [str(number) for number in range(5000)], np.random.default_rng(0)

    def corrupt(**noise):
        return WordNoise(**noise).corrupt(words, ["other"], draws)

    assert corrupt() == words
    assert len(kept := corrupt(delete_probability=0.2)) == pytest.approx(4000, abs=100)
    assert kept == sorted(kept, key=int)
    assert len(corrupt(delete_probability=1)) == 1
    assert [word for word in corrupt(insert_probability=0.2) if word != "other"] == words
    for kind in ("insert", "substitute"):
        assert corrupt(**{f"{kind}_probability": 0.2}).count("other") == pytest.approx(1000, abs=100)
    assert {abs(int(word) - at) for at, word in enumerate(corrupt(shuffle_distance=3))} == {0, 1, 2, 3}


def test_the_labels_of_a_corrupted_text_are_its_clean_tokens_and_the_end():
    tokenizer = WordTokenizer.train(["a b c"], characters=False)
    batch = DenoisingCollator(tokenizer, 4, delete_probability=1)([{"text": "a b c a"}, {"text": "c"}, {"text": ""}])
    a, b, c, end = tokenizer.convert_tokens_to_ids(["a", "b", "c", "[SEP]"])
    assert batch["labels"].tolist() == [[a, b, c, end], [c, end, -100, -100], [end, -100, -100, -100]]
    assert batch["input_ids"].shape == (3, 1)


def test_a_row_may_be_longer_than_the_csv_modules_own_limit(tmp_path, default_csv_limit):
    path = write(tmp_path, "wide.csv", (",".join(["0.123456789"] * 12_000) + "\n") * 2)
    assert read_numeric(path, NumericOptions()).features.shape == (2, 12_000)
