import json

import numpy as np
import pytest
import torch
from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification

import hf_reprlearn
from hf_reprlearn import Tagger, UserError
from hf_reprlearn.modeling.growing import grown_labels
from hf_reprlearn.text.schemes import convert_tags
from tests.support import LABELS, POSITIONS, ROWS, SENTENCES, recurrent_tagger, save_stock, write_conll
from tests.text_support import NAMES, labelled_rows, learn

MORE = [{"tokens": ["Ada", "joined", "Acme", "Works"], "tags": ["B-PER", "O", "B-ORG", "I-ORG"]}]
UNSEEN = [*SENTENCES, *(row["tokens"] for row in MORE), ["Acme", "thanked", "New", "Merkel", "joined"]]


def start(recipe, source, rows, folder, **overrides):
    data = Dataset.from_list(rows) if isinstance(rows, list) else rows
    trainer = hf_reprlearn.build_trainer(
        recipe, model_name_or_path=source, train_dataset=data, eval_dataset=data, output_dir=folder / "b", **overrides
    )
    return trainer.model.eval(), trainer.processing_class


def tags_of(model, tokenizer):
    return [each.tags for each in Tagger(model, tokenizer)(UNSEEN)]


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("head", ["crf", "softmax"])
@pytest.mark.parametrize("scheme", ["bio", "bioes"])
def test_a_tagger_with_a_new_type_and_new_words_predicts_as_before(head, scheme, tmp_path):
    labels = hf_reprlearn.label_set(tag for row in ROWS for tag in convert_tags(row["tags"], scheme))
    before = recurrent_tagger(labels, head=head)
    model, tokenizer = start("quickstart", saved(tmp_path, *before), ROWS + MORE, tmp_path, head=head)
    assert model.config.labels == labels + [f"{prefix}-ORG" for prefix in "BIES"[: len(scheme) - 1]]
    assert tokenizer.tokens() == [*before[1].tokens(), "acme", "joined", "works"]
    assert tags_of(model, tokenizer) == tags_of(*before)
    old, new = (Tagger(*each).emissions(UNSEEN) for each in (before, (model, tokenizer)))
    torch.testing.assert_close(new[:, : len(labels)], old)


def test_word_classes_grow_and_without_grow_the_head_is_new(tmp_path):
    before, rows = recurrent_tagger(["NOUN", "VERB", "X"]), [{"tokens": ["Ada", "sings"], "tags": ["NAME", "VERB"]}]
    model, tokenizer = start("quickstart", saved(tmp_path, *before), rows, tmp_path)
    assert model.config.labels == ["NOUN", "VERB", "X", "NAME"] and tags_of(model, tokenizer) == tags_of(*before)
    model, tokenizer = start("quickstart", tmp_path, rows, tmp_path, grow=False)
    assert model.config.labels == ["NAME", "VERB"] and len(tokenizer) == len(before[1])


def test_a_grown_tagger_learns_the_new_type_saves_and_resumes(trained, small, caplog):
    data = write_conll(small["train_file"], (ROWS + MORE) * 8)
    flags = small | {"model_name_or_path": trained[0], "per_device_train_batch_size": 4, "num_train_epochs": 6}
    results = hf_reprlearn.train("quickstart", **flags, keep_checkpoints=True).results
    assert results["data"]["new_words"] == 3 and "unlearn" not in caplog.text
    assert hf_reprlearn.evaluate(small["output_dir"], test_file=data)["f1"] == 1
    more = hf_reprlearn.train("quickstart", **flags | {"num_train_epochs": 7}, resume_from_checkpoint=True)
    assert more.results["steps"] == 70


def test_a_run_of_an_earlier_release_is_resumed_without_growing(trained, small):
    write_conll(small["train_file"], (ROWS + MORE) * 2)
    flags = small | {"model_name_or_path": trained[0], "keep_checkpoints": True}
    labels = hf_reprlearn.train("quickstart", **flags, grow=False).model.config.labels
    for path in small["output_dir"].glob("checkpoint-*/run.json"):
        record = json.loads(path.read_text())
        del record["run"]["--grow"]
        path.write_text(json.dumps(record))
    for epochs in (2, 3):
        run = hf_reprlearn.train("quickstart", **flags | {"num_train_epochs": epochs}, resume_from_checkpoint=True)
        assert run.model.config.labels == labels and run.results["epochs"] == epochs


def test_a_lost_label_and_held_out_data_that_may_be_known_get_a_warning(trained, tmp_path, caplog):
    rows = Dataset.from_list([{"tokens": ["Ada", str(at)], "tags": ["B-PER", "O"]} for at in range(20)])
    data = {"train_dataset": rows, "validation_fraction": 0.1}
    hf_reprlearn.build_trainer("quickstart", model_name_or_path=trained[0], **data, output_dir=tmp_path)
    assert "The data has no LOC" in caplog.text and "now held out" not in caplog.text
    without_record = saved(tmp_path / "bare", *trained[1][:2])
    options = {"model_name_or_path": without_record, **data, "output_dir": tmp_path / "again"}
    hf_reprlearn.build_trainer("quickstart", **options)
    assert "learnt some that are now held out" in caplog.text


def test_a_stock_tagger_keeps_its_head(tmp_path, caplog):
    save_stock("bert", tmp_path, AutoModelForTokenClassification, id2label=dict(enumerate(LABELS)))
    stock = hf_reprlearn.pipeline(model=tmp_path)
    model, tokenizer = start("conll2003/bert-crf", tmp_path, MORE, tmp_path, head="softmax", max_seq_length=POSITIONS)
    assert model.config.labels == [*LABELS, "B-ORG", "I-ORG"] and "The data has no LOC" in caplog.text
    assert tags_of(model, tokenizer) == tags_of(stock.model, stock.tokenizer)


@pytest.mark.parametrize(
    ("recipe", "kind"),
    [("glue/bow", "single"), ("glue/bow", "pair"), ("glue/dan", "multi"), ("glue/encoder", "single")],
)
def test_a_classifier_with_a_new_class_predicts_as_before(recipe, kind, tmp_path):
    rows, source = labelled_rows(kind, 30, seed=3), tmp_path / "a"
    if recipe == "glue/encoder":
        save_stock("bert", source, AutoModelForSequenceClassification, id2label=dict(enumerate(NAMES)))
    else:
        learn(recipe, kind, source, num_train_epochs=2, **{"num_buckets": 10**5} if "bow" in recipe else {})
    rows.append(rows[0] | {"text": "Brand unheard", "label": ["added"] if kind == "multi" else "added"})
    before, texts = hf_reprlearn.pipeline(model=source), [[row[key] for key in row if "text" in key] for row in rows]
    model, tokenizer = start(recipe, source, rows, tmp_path, max_seq_length=POSITIONS)
    assert list(model.config.id2label.values()) == [*before.labels, "added"]
    batch = [
        tokenizer_of(*map(list, zip(*texts, strict=True)), padding=True, return_tensors="pt")
        for tokenizer_of in (before.tokenizer, tokenizer)
    ]
    old, new = before.model(**batch[0]).logits, model(**batch[1]).logits
    torch.testing.assert_close(new[:, :-1], old)
    assert (new[:, -1] < (0 if kind == "multi" else old.amax(1))).all()


def test_a_head_among_several_grows(tmp_path):
    def flags(rows):
        return {"tasks": [{"name": "names"}], "hidden_size": 8, "train_dataset": {"names": Dataset.from_list(rows * 4)}}

    first = hf_reprlearn.train("quickstart", **flags(ROWS), output_dir=tmp_path / "a", max_steps=5)
    trainer = hf_reprlearn.build_trainer(
        "quickstart", **flags(ROWS + MORE), model_name_or_path=tmp_path / "a", output_dir=tmp_path / "b"
    )
    model = trainer.model.single_task("names")
    assert model.config.labels == [*LABELS, "B-ORG", "I-ORG"]
    assert tags_of(model, trainer.processing_class) == tags_of(first.model.single_task("names"), first.tokenizer)


@pytest.mark.parametrize("kind", ["skipgram", "cbow", "fasttext", "glove", "converted"])
def test_word_vectors_keep_their_words_and_learn_new_ones(kind, tmp_path):
    (tmp_path / "old.txt").write_text("the cat saw a dog\nthe dog saw a bird\n" * 20)
    (tmp_path / "new.txt").write_text("the zebra saw a cat\n" * 20)
    recipe, source = f"vectors/{kind.replace('converted', 'skipgram')}", tmp_path / "a"
    flags = {"num_train_epochs": 2, "subsample": 0, "num_threads": 1}
    hf_reprlearn.train(recipe, train_file=tmp_path / "old.txt", output_dir=source, embedding_size=8, **flags)
    before = hf_reprlearn.load_vectors(source)
    if kind == "converted":
        lines = (f"{word} {' '.join(map(str, before[word]))}\n" for word in before.words)
        (tmp_path / "a.vec").write_text("".join(lines))
        hf_reprlearn.convert(tmp_path / "a.vec", output_dir=(source := tmp_path / "converted"))
    flags |= {"train_file": tmp_path / "new.txt", "model_name_or_path": source}
    for name, rate in (("still", {"learning_rate": 0}), ("moved", {})):
        hf_reprlearn.train(recipe, output_dir=tmp_path / name, **flags, **rate)
    still, moved = (hf_reprlearn.load_vectors(tmp_path / name) for name in ("still", "moved"))
    assert still.words == moved.words == [*before.words, "zebra"]
    np.testing.assert_allclose(still.lookup(before.words)[0], before.lookup(before.words)[0], atol=1e-6)
    assert not np.allclose(still["zebra"], moved["zebra"], atol=1e-4)
    if kind == "converted":
        with pytest.raises(UserError, match="go on training under vectors/skipgram"):
            hf_reprlearn.train("vectors/glove", output_dir=tmp_path / "c", **flags)


@pytest.mark.parametrize(
    ("known", "wanted", "expected"),
    [
        ("b a", "a c", "b a c"),
        ("a b", "c d", None),
        ("O B-X I-X", "O B-Y I-Y", "O B-X I-X B-Y I-Y"),
        ("O B-X I-X E-X S-X", "O B-X I-X", None),
        ("O B-X I-X L-X U-X", "O B-X I-X E-X S-X", None),
        ("B-WORD I-WORD E-WORD S-WORD", "O B-X I-X E-X S-X", None),
        ("O B-X I-X", "O NOUN", None),
    ],
)
def test_which_heads_can_grow(known, wanted, expected):
    assert grown_labels(known.split(), wanted.split()) == (expected and expected.split())
