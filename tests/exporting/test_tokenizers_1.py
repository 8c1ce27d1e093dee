"""tokenizers 1 cannot be installed beside transformers, so it runs in another process, on a copy of the runtime."""

import itertools
import json
import random
import subprocess
import sys

import pytest

from hf_reprlearn import WordTokenizer
from hf_reprlearn.exporting.bundle import write_script
from hf_reprlearn.runtime.exported_tagger import ExportedEntityPredictor
from hf_reprlearn.runtime.saved_tokenizer import saved_attributes
from hf_reprlearn.text.words import CHARACTER_PATTERN
from tests.raw_text_support import family_tokenizer
from tests.support import SENTENCES, stock_tokenizer

ENCODE = """
import json, pathlib, tokenizers
from reprlearn_runtime.runtime.saved_tokenizer import open_tokenizer
from reprlearn_runtime.runtime.words import WordParameters, split_text
from reprlearn_runtime.tokenization.encoded_texts import EncodedTexts, whole_lengths
from reprlearn_runtime.tokenization.encoded_words import EncodedWords
cases, texts = json.loads(pathlib.Path("cases.json").read_text())
found = {}
for name, attributes in cases.items():
    tokenizer, found[name] = open_tokenizer(pathlib.Path(name), attributes), []
    for examples in ([{"text": a} for a in texts], [{"text": a, "text_pair": b} for a, b in zip(texts, texts[1:])]):
        encoded = EncodedTexts(tokenizer, examples)
        found[name] += [encoded.is_cut, whole_lengths(tokenizer, examples)]
        found[name] += [{key: rows.tolist() for key, rows in encoded.batch(range(len(examples))).items()}]
    if attributes["init_kwargs"]:
        words = EncodedWords(tokenizer, tokenizer.split(" ".join(texts)).words)
        found[name] += [list(map(tokenizer.split, texts)), words.capacity, words.table["input_ids"].tolist()]
        sentences = [each for text in texts for each in split_text(text, tokenizer, WordParameters()).sentences]
        words = EncodedWords(tokenizer, [word for each in sentences for word in each.words])
        found[name] += [sentences, words.table["input_ids"][words.row_of].tolist()]
print(json.dumps([tokenizers.__version__, found]))
"""
ODD = [
    *"..,'’- 3/@&\t\u200d\u0301\u200b\xa0²東の한ßİ",
    *"“”",
    "在北京工作",
    "Dr.",
    "n't",
    "www.a.b/c",
    "👨\u200d👩",
    "🇩🇪",
    "[SEP]",
    "क्षि",
    "PARIS",
]


@pytest.mark.usefixtures("hub")
def test_both_releases_give_the_same_words_and_tokens(tmp_path):
    install = ["install", "--quiet", "--no-deps", "--target", tmp_path / "new", "tokenizers==1.0.1"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    tokenizers = {
        "words": WordTokenizer.train(SENTENCES),
        "characters": WordTokenizer.train(SENTENCES, word_pattern=CHARACTER_PATTERN),
        "cases": WordTokenizer.from_words(["Paris", "the"], case_fallback=True),
        **{f"{kind} on words": WordTokenizer.from_hub(stock_tokenizer(kind)) for kind in ("bert", "roberta")},
        **{kind: stock_tokenizer(kind) for kind in ("bert", "roberta")},
        **{f"{kind} for us": WordTokenizer.from_hub(family_tokenizer(kind)) for kind in ("qwen", "xlm-r", "llama")},
        "stock pieces": WordTokenizer.from_hub(family_tokenizer("xlm-r"), as_stock=True),
        "curly": WordTokenizer.train([["“", "’"]], normalize_typography=False),
    }
    tokenizers["words"].init_kwargs["word_cuts"] = {"marks": ["-"], "name_suffixes": ["on"]}
    for name, tokenizer in tokenizers.items():
        tokenizer.model_max_length = 24
        tokenizer.backend_tokenizer.save(str(tmp_path / name))
    draws, parts = random.Random(0), [*ODD, *(f" {word}" for word in itertools.chain(*SENTENCES))]
    texts = ["".join(draws.choices(parts, k=draws.randrange(25))) for _ in range(150)]
    cases = {name: saved_attributes(tokenizer) for name, tokenizer in tokenizers.items()}
    (tmp_path / "cases.json").write_text(json.dumps([cases, texts]))
    write_script(tmp_path, ExportedEntityPredictor, ["char_ids"])
    (old, expected), (new, found) = (
        json.loads(subprocess.check_output([sys.executable, "-c", start + ENCODE], cwd=tmp_path))
        for start in ("", "import sys; sys.path.insert(0, 'new')")
    )
    assert (old[0], new[0]) == ("0", "1")
    for name, parts in expected.items():
        for number, part in enumerate(parts):
            assert found[name][number] == part, (name, number)
