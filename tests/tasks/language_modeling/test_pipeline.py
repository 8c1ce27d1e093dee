"""What the pipeline of a causal model reads of a prompt."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

import hf_reprlearn


def test_a_prompt_is_cut_only_if_that_is_asked_for():
    tokenizer, text = hf_reprlearn.train_subword_tokenizer(["a b c"], 300, 1), "a b c a b c a b"
    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1))
    run, ids = hf_reprlearn.pipeline("text-generation", model=model, tokenizer=tokenizer), tokenizer(text)["input_ids"]
    options = {"max_length": 4, "max_new_tokens": 1, "return_tensors": True}
    (whole,) = run(text, **options)
    assert (whole["generated_token_ids"][:-1], whole.get("truncated")) == (ids, None)
    (cut,), (short,) = run([text, "a"], truncation=True, **options)
    assert (len(cut["generated_token_ids"]), cut["truncated"], short.get("truncated")) == (5, True, None)
