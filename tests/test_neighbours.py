"""Our models in other libraries of the ecosystem."""

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel, get_peft_model
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments

import hf_reprlearn
from hf_reprlearn import CompositeForTokenClassification, TaggingCollator, WordTokenizer
from tests.support import LABELS, ROWS, recurrent_tagger

LSTM_WEIGHTS = [f"layers.0.{direction}.weight_ih_l0" for direction in (0, 1)]


@pytest.mark.parametrize(
    ("kind", "lora"),
    [
        ("bert", {"target_modules": ["query", "value"], "modules_to_save": ["tagger"]}),
        ("bert", {"target_modules": ["query", "value"], "modules_to_save": ["crf"], "task_type": "TOKEN_CLS"}),
        (
            "recurrent",
            {"target_modules": ["input_ids"], "target_parameters": LSTM_WEIGHTS, "modules_to_save": ["tagger"]},
        ),
    ],
    ids=["bert", "bert-with-task-type", "recurrent"],
)
def test_lora_trains_and_reloads_with_the_crf(kind, lora, stock_folders, tmp_path):
    def build():
        if kind == "recurrent":
            return recurrent_tagger(dropout=0, word_dropout=0, rare_word_dropout=0)
        model = CompositeForTokenClassification.from_encoder_pretrained(stock_folders[kind], LABELS)
        return model, WordTokenizer.from_hub(stock_folders[kind])

    base, tokenizer = build()
    model, collator = get_peft_model(base, LoraConfig(r=4, **lora)), TaggingCollator(tokenizer, LABELS)
    arguments = TrainingArguments(tmp_path, learning_rate=0.05, max_steps=60, remove_unused_columns=False, use_cpu=True)
    trainer = Trainer(model, arguments, collator, ROWS)
    trainer.train()
    trainer.save_model()
    assert all(values.any() for name, values in model.named_parameters() if "lora_" in name)

    expected, loaded = model.eval()(**collator(ROWS)), PeftModel.from_pretrained(build()[0], tmp_path).eval()
    torch.testing.assert_close(dict(loaded(**collator(ROWS))), dict(expected))
    assert hf_reprlearn.evaluate(loaded, Dataset.from_list(ROWS), tokenizer=tokenizer)["f1"] > 0.8
    merged = loaded.merge_and_unload()
    assert merged.tagger.crf.transitions.any()
    merged.save_pretrained(tmp_path / "merged")
    actual = type(merged).from_pretrained(tmp_path / "merged")(**collator(ROWS))
    torch.testing.assert_close(dict(actual), dict(expected), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("kind", ["recurrent", "bert"])
def test_sentence_transformers_pools_our_encoder_and_saves_it(kind, trained, stock_folders, tmp_path):
    folder, texts = trained[0], ["Angela Merkel visited Lisbon.", "Zzyzx"]
    if kind == "bert":
        folder = tmp_path / "tagger"
        CompositeForTokenClassification.from_encoder_pretrained(stock_folders[kind], LABELS).save_pretrained(folder)
        WordTokenizer.from_hub(stock_folders[kind]).save_pretrained(folder)
    encoder, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    expected = torch.cat([encoder(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in texts])
    SentenceTransformer(str(folder), device="cpu").save(str(tmp_path / "saved"))
    for source in (folder, tmp_path / "saved"):
        actual = SentenceTransformer(str(source), device="cpu").encode(texts, convert_to_tensor=True)
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)
