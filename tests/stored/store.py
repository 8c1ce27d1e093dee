"""Save a tiny model of each class, variant and head that has none in this format yet:  python -m tests.stored.store

What is stored here is what users have on their disks. It is never regenerated or edited.
"""

import contextlib
import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from datasets import Dataset
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForMultipleChoice,
    AutoModelForPreTraining,
    AutoModelForQuestionAnswering,
    AutoModelForSeq2SeqLM,
    AutoModelForTokenClassification,
    AutoTokenizer,
)

import hf_reprlearn
from hf_reprlearn import CnnForPreTraining, CompositeForTokenClassification
from hf_reprlearn.modeling.auto import AutoModelForSemanticRoles, OwnAutoModel
from hf_reprlearn.modeling.configuration import FORMAT_VERSION
from hf_reprlearn.text.name_list import Entry, NameList, save_names
from tests.conformance.batches import FEATURES
from tests.conformance.cases import CASES
from tests.extraction_support import SMALL, extraction_rows, write_rows
from tests.field_support import FIELDS, news, save_gpt2
from tests.image_support import COLOURS, picture, write_classes
from tests.parsing_support import toy_conllu
from tests.support import LABELS, ROWS, recurrent_tagger, save_stock, scramble, write_conll

STORED = Path(__file__).parent
TEXTS = ["Zoë Okafor didn't visit Lisbon in 1999.", "Rain"]
GREEDY = {"num_beams": 1, "max_new_tokens": 6, "return_scores": True}
OF_PRETRAINING = (AutoModelForCausalLM, AutoModelForMaskedLM, AutoModelForPreTraining)
_CASES = {case.name.removesuffix("-cpu"): case for case in CASES if case.device == "cpu"}


def _changed(original, name, **settings):
    return replace(case := _CASES[original], name=f"{name}-cpu", settings=case.settings | settings)


# The heads, and the options that shape weights, which the conformance suite leaves to other tests.
_BCN = {"head": "bcn", "integration_size": 4, "classifier_hidden_sizes": [8]}
_MORE_CASES = [
    _changed("packed-bert-pooled", "packed-bert-joint", head="joint", is_pair=True),
    _changed("dan-siamese", "dan-bcn_pairs", **_BCN),
    _changed("dan-choices", "dan-bcn", **_BCN),
    _changed("dan-choices", "dan-esim", head="esim"),
    _changed("luong-translation", "luong-concat-translation", attention_score="concat"),
    _changed("luong-translation", "luong-dot-translation", attention_score="dot", input_feeding=False),
]
# Bare encoders come last, since a model with a head holds its encoder too.
STORED_CASES = sorted([*_CASES.values(), *_MORE_CASES], key=lambda case: case.auto_class is AutoModel)


def variant_and_head(case):
    return case.name.rsplit("-", 2)[:2]


def stored_name(case):
    """The class's name, followed by those of the variant and the head unless they are the class's first."""
    variant, head = variant_and_head(case)
    of_class = [variant_and_head(each) for each in STORED_CASES if each.model_class is case.model_class]
    names_variant = variant != of_class[0][0] or case.translates
    names_head = head != next(each for own, each in of_class if own == variant) or case.model_class is CnnForPreTraining
    return case.model_class.__name__ + f"-{variant}" * names_variant + f"-{head}" * names_head


def covered_by(case):
    """What a stored model of this case stands for: its class, its encoder in that variant, and its head."""
    variant, head = variant_and_head(case)
    encoder = case.model_class.config_class.models[AutoModel]
    return {case.model_class, encoder, (encoder, variant), (case.model_class.task, head)}


def is_stored(name):
    return any(STORED.glob(f"format-{FORMAT_VERSION}*/{name}"))


def missing_cases():
    """List the cases to store so that every class, variant and head has a model in this format."""
    covered = set().union(*(covered_by(case) for case in STORED_CASES if is_stored(stored_name(case))))
    missing = []
    for case in STORED_CASES:
        if not covered_by(case) <= covered:
            missing.append(case)
            covered |= covered_by(case)
    return missing


def outputs(folder, auto_class):
    """What must not change: the tokenizer's ids, and the encoder's and the head's outputs."""
    if (folder / "preprocessor_config.json").exists():
        images, model = torch.arange(2.0 * 3 * 8 * 8).sin().view(2, 3, 8, 8), auto_class.from_pretrained(folder)
        with torch.no_grad():
            logits = model(images[None] if model.config.head == "relative_position" else images).logits
            return {
                "vectors": AutoModel.from_pretrained(folder)(images).pooler_output[:, :8],
                "logits": logits[..., :4],
            }
    if not (folder / "tokenizer.json").exists():
        features = torch.arange(2.0 * FEATURES).view(2, -1)
        with torch.no_grad():
            vectors, of_head = (each.from_pretrained(folder)(features)[0] for each in (AutoModel, auto_class))
        return {"vectors": vectors[:, :2], "of_head": of_head}
    inputs = AutoTokenizer.from_pretrained(folder)(TEXTS, padding=True, return_tensors="pt")
    real, of_pairs = inputs["attention_mask"].bool(), {}
    with torch.no_grad():
        vectors = AutoModel.from_pretrained(folder)(**inputs).last_hidden_state
        pairs = AutoTokenizer.from_pretrained(folder)(TEXTS, TEXTS[::-1], padding=True, return_tensors="pt")
        if auto_class is AutoModelForQuestionAnswering:
            logits = torch.cat(auto_class.from_pretrained(folder)(**pairs)[:2]).softmax(1)
        elif auto_class is AutoModelForSeq2SeqLM:
            logits = auto_class.from_pretrained(folder)(**inputs, decoder_input_ids=inputs["input_ids"]).logits[
                ..., -4:
            ]
        elif auto_class is AutoModelForMultipleChoice:
            logits = auto_class.from_pretrained(folder)(**{name: values[None] for name, values in pairs.items()}).logits
        elif issubclass(auto_class, OwnAutoModel):
            given = {"is_predicate": inputs["word_ids"] == 0} if auto_class is AutoModelForSemanticRoles else {}
            if auto_class is hf_reprlearn.AutoModelForExtraction:
                given = {"entities": torch.tensor([[[0, 1, 1], [3, 5, 0]], [[0, 0, 2], [-100] * 3]])}
            output = auto_class.from_pretrained(folder)(**inputs, **given)
            logits = output.get("emissions", output.logits)
            if "antecedent_scores" in output:
                logits = torch.cat([logits[real].flatten(), output.antecedent_scores.softmax(1).flatten()])
            elif "arc_logits" in output:
                logits = torch.cat(
                    [each.flatten() for each in (logits, output.tag_logits, output.arc_logits.softmax(2))]
                )
            elif "relation_logits" in output:
                logits = torch.cat([each[each > -1e4] for each in (logits, output.relation_logits)])
            elif isinstance(logits, dict):
                logits = torch.cat([logits["names"][real].flatten(), logits["size"].flatten()])
        else:
            model = auto_class.from_pretrained(folder)
            output = model(**inputs)
            of_pairs = {"logits_of_pairs": model(**pairs).logits} if model.config.is_pair else {}
            logits = output.logits[..., -4:] if auto_class in OF_PRETRAINING else output.get("logits")
            logits = logits.flatten(1) if "codes" in output else logits  # which are of the labels, not of the input
    of_head = {} if logits is None else {"logits": logits[real] if logits.ndim == 3 else logits}
    return {"input_ids": inputs["input_ids"], "vectors": vectors[real][:, :2], **of_head, **of_pairs}


def store_model(model, tokenizer, auto_class, folder):
    scramble(model).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    expected = {
        name: values.double().round(decimals=6).tolist() for name, values in outputs(folder, auto_class).items()
    }
    (folder / "expected.json").write_text(json.dumps({"auto_class": auto_class.__name__, "outputs": expected}))


def store_run(folder):
    """A recipe, its data, a checkpoint from the middle of the run, and the weights at its end."""
    folder.mkdir()
    with contextlib.chdir(folder):
        data = write_conll(Path("data.conll"), ROWS * 2)
        shape = {"embedding_size": 4, "char_num_filters": 0, "hidden_size": 4, "dropout": 0, "word_dropout": 0}
        run = {"rare_word_dropout": 0, "num_train_epochs": 2, "per_device_train_batch_size": 4, "use_cpu": True}
        files = {"train_file": data, "validation_file": data, "output_dir": "out", "keep_checkpoints": True}
        hf_reprlearn.train("quickstart", metric_for_best_model="loss", **shape, **run, **files)
        Path("out/checkpoint-2/training_args.bin").unlink()  # nothing reads it
        for name in ("checkpoint-2", "recipe.yaml", "model.safetensors"):
            shutil.move(Path("out", name), name)
        shutil.rmtree("out")


def store_export(folder):
    """What the library reads of an exported tagger, and the original's predictions."""
    model, tokenizer = recurrent_tagger()
    hf_reprlearn.export(model, folder, tokenizer=tokenizer)
    shutil.rmtree(folder / "reprlearn_runtime")
    (folder / "predict.py").unlink()
    texts = [" ".join(row["tokens"]) for row in ROWS]
    tagged = hf_reprlearn.pipeline(model=model, tokenizer=tokenizer, ignore_labels=[])(texts)
    (folder / "predictions.json").write_text(json.dumps(dict(zip(texts, tagged, strict=True))))


def store_translator_export(folder):
    """What the library reads of a translator for CTranslate2, and the original's greedy translations."""
    model, tokenizer = next(case for case in CASES if case.name.startswith("transformer-translation")).build()
    hf_reprlearn.export(scramble(model).eval(), folder, tokenizer=tokenizer, format="ctranslate2")
    shutil.rmtree(folder / "reprlearn_runtime")
    (folder / "predict.py").unlink()
    translated = hf_reprlearn.pipeline(model=model, tokenizer=tokenizer)(TEXTS, **GREEDY)
    (folder / "predictions.json").write_text(json.dumps(dict(zip(TEXTS, translated, strict=True))))


def store_parser(folder):
    """A trained parser with its segmenter, what the library reads of its export, and its predictions."""
    with tempfile.TemporaryDirectory() as scratch:
        (treebank := Path(scratch, "treebank.conllu")).write_text(toy_conllu(30), encoding="utf-8")
        shape = {"embedding_size": 4, "char_num_filters": 0, "hidden_size": 8, "num_hidden_layers": 1}
        shape |= {"arc_size": 4, "relation_size": 4, "segmentation_by": "learnt", "max_steps": 20}
        model, tokenizer, _ = hf_reprlearn.train(
            "ud-ewt/biaffine", train_file=treebank, output_dir=f"{scratch}/out", **shape
        )
    store_with_export(model, tokenizer, "The old dog didn't see a cat. The judge like a river.", folder)


def store_with_export(model, tokenizer, text, folder):
    model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    hf_reprlearn.export(model, folder / "onnx", tokenizer=tokenizer)
    shutil.rmtree(folder / "onnx/reprlearn_runtime")
    (folder / "onnx/predict.py").unlink()
    (folder / "predictions.json").write_text(json.dumps({text: hf_reprlearn.pipeline(model=folder / "model")(text)}))


def store_extractor(folder):
    """A trained model of nested entities and relations, what the library reads of its export, and its predictions."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = {"train_file": write_rows(Path(scratch, "rows.jsonl"), extraction_rows(40)), "max_steps": 80}
        flags |= SMALL | {"embedding_size": 8, "hidden_size": 16, "span_size": 8, "relation_size": 4}
        model, tokenizer, _ = hf_reprlearn.train("germeval2014/entities", output_dir=f"{scratch}/out", **flags)
    store_with_export(model, tokenizer, "Zoë works for the Bank of New York.", folder)


def store_image_classifier(folder):
    """A trained network with the statistics of batch normalisation, and what it predicts."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = {"train_file": write_classes(Path(scratch, "photos")), "hidden_sizes": [4, 8], "max_steps": 20}
        model = hf_reprlearn.train("cifar10/classify", output_dir=f"{scratch}/out", image_size=16, **flags).model
    model.save_pretrained(folder)
    found = {label: hf_reprlearn.pipeline(model=folder)(picture(label), top_k=None) for label in COLOURS}
    (folder / "predictions.json").write_text(json.dumps(found))


def store_name_list(folder):
    """A tagger that is saved with a name list, and its predictions."""
    model, tokenizer = recurrent_tagger()
    entries = [Entry("Zoë Okafor", "LOC"), Entry("Zoë Okafor", "PER"), Entry("LISBON", "CITY", ignore_case=True)]
    save_names(tokenizer.init_kwargs, NameList.of([*entries, Entry(r"\d{4}", "YEAR", True), Entry("Rain", "O")]))
    store_tagger(model, tokenizer, folder)


def store_tagger(model, tokenizer, folder):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    tagged = hf_reprlearn.pipeline(model=folder, ignore_labels=[])(TEXTS)
    (folder / "predictions.json").write_text(json.dumps(dict(zip(TEXTS, tagged, strict=True))))


def store_field_generator(folder):
    """A model that writes fields, with documents and its scores on them. The last is longer than a block."""
    rows = [*news(3, seed=1), {"topic": "", "headline": "goal", "body": " ".join(["team", "bank"] * 20)}]
    with tempfile.TemporaryDirectory() as scratch:
        flags = {"model_name_or_path": save_gpt2(f"{scratch}/gpt2", 8), "field_names": FIELDS, "block_size": 32}
        flags |= {"train_dataset": Dataset.from_list(news(100)), "learning_rate": 0.03, "max_steps": 60}
        model, tokenizer, _ = hf_reprlearn.train("grover/generator", output_dir=f"{scratch}/out", **flags)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    scores = hf_reprlearn.evaluate(folder, Dataset.from_list(rows))["fields"]
    (folder / "predictions.json").write_text(json.dumps({"documents": rows, "scores": scores}))


def store_static_model(folder):
    """The table of token vectors that is distilled from a sentence encoder, and its vectors of texts."""
    with tempfile.TemporaryDirectory() as scratch:
        hf_reprlearn.convert(save_stock("bert", Path(scratch, "bert")), static=True, output_dir=folder)
    shutil.rmtree(folder / "_reprlearn")
    vectors = hf_reprlearn.embed(folder, TEXTS).tolist()
    (folder / "predictions.json").write_text(json.dumps(dict(zip(TEXTS, vectors, strict=True))))


def store_calibrated_tagger(folder):
    """A tagger with a fitted temperature, and its predictions, whose scores are those of whole spans."""
    model, tokenizer = recurrent_tagger()
    hf_reprlearn.evaluate(model, Dataset.from_list(ROWS * 40), tokenizer=tokenizer, calibrate=True)
    store_tagger(model, tokenizer, folder)


def store_stock_tokenizer_crf(folder):
    """A CRF that gets no `word_ids`, and finds the words by the kinds of pieces in its config."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        model = CompositeForTokenClassification.from_encoder_pretrained(save_stock("bert", "bert"), LABELS)
        store_model(model, AutoTokenizer.from_pretrained("bert"), AutoModelForTokenClassification, folder)


BY_NAME = {
    "run": store_run,
    "export": store_export,
    "ctranslate2": store_translator_export,
    "parser": store_parser,
    "extractor": store_extractor,
    "image-classifier": store_image_classifier,
    "name-list": store_name_list,
    "field-generator": store_field_generator,
    "static-model": store_static_model,
    "calibrated-tagger": store_calibrated_tagger,
    "stock-tokenizer-crf": store_stock_tokenizer_crf,
}


def main():
    root = STORED / f"format-{FORMAT_VERSION}"
    if is_stored("run"):  # a released format's folder is never edited, so what it lacks goes beside it
        root = root.with_name(f"{root.name}-later")
    for case in missing_cases():
        store_model(*case.build(), case.auto_class, root / stored_name(case))
    for name, store in BY_NAME.items():
        if not is_stored(name):
            store(root / name)


if __name__ == "__main__":
    main()
