"""Raw text in many scripts, and its typographic variants."""

import unicodedata
from pathlib import Path

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import TokenizersBackend

CASES = Path(__file__).with_name("cases") / "text"

PARTS = [
    *("Angela", "Merkel", "visited", "Lisbon", "Zoë", "O'Neil", "didn't", "well-known", "U.S.", "É.", "Dr.", "office"),
    *("王明在北京", "東京で", "ががが", "สมชายทำงาน", "서울에서", "القاهرة", "می\u200cخواهم", "क्षेत्र", "Москва", "3.5"),
    *(".", ",", "!", "?", "。", "।", '"', "(", ")", " -- ", "... ", "👩\u200d👩\u200d👧", "🇵🇹", "www.a.org/b"),
    *[" "] * 20,
    *("\n", "\n\n", "\r\n", "\t", "\u3000", "\n- "),
]
INVISIBLE = "\u00ad\u200e\u200f\u2060\ufeff\u202c"


def mixed_text(generator):
    return "".join(generator.choices(PARTS, k=generator.randrange(30)))


def typeset(text, generator):
    """Write a text as another program might: in another normal form, with curly quotes, ligatures and hidden marks."""
    for plain, variants in {'"': "“”„", "'": "’‘", " -- ": [" — "], "l-k": ["l\u2011k"], "ffi": "ﬃ"}.items():
        text = text.replace(plain, generator.choice(variants))
    text = unicodedata.normalize(generator.choice(["NFC", "NFD"]), text)
    hidden = (generator.choice(INVISIBLE) if each.isalpha() and generator.random() < 0.1 else "" for each in text)
    return "".join(mark + each for mark, each in zip(hidden, text, strict=True))


FAMILIES = {"wordpiece": "", "roberta": " ", "qwen": " ", "xlm-r": "", "llama": "", "gemma": " "}
"""What each family's stock tokenizer needs before a text, to spell its first word like any other."""


def family_tokenizer(family):
    """A small tokenizer with the normalizer and the pre-tokenizer of a family."""
    backend, steps = Tokenizer(models.BPE(unk_token="<unk>")), pre_tokenizers
    trainer = trainers.BpeTrainer(vocab_size=400, special_tokens=["<unk>", "<pad>"], show_progress=False)
    if family == "wordpiece":
        backend = Tokenizer(models.WordPiece(unk_token="<unk>"))
        backend.normalizer, backend.pre_tokenizer = (
            normalizers.BertNormalizer(lowercase=False),
            steps.BertPreTokenizer(),
        )
        trainer = trainers.WordPieceTrainer(vocab_size=100, special_tokens=["<unk>", "<pad>"], show_progress=False)
    elif family == "roberta":
        backend.pre_tokenizer = steps.ByteLevel(add_prefix_space=False)
        backend.post_processor = processors.ByteLevel(add_prefix_space=False, trim_offsets=True)
    elif family == "qwen":
        split = steps.Split(Regex(r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+"), "isolated")
        backend.pre_tokenizer = steps.Sequence([split, steps.ByteLevel(add_prefix_space=False, use_regex=False)])
    else:
        backend.pre_tokenizer = steps.Sequence([steps.WhitespaceSplit(), steps.Metaspace()])
    lines = ["Angela Merkel paid 1990 euros", "王明 在北京 工作 。 王明 在北京工作", "สมชาย ทำงาน ที่ กรุงเทพ"]
    backend.train_from_iterator([f" {line}" for line in lines] * 2, trainer)
    if family in ("llama", "gemma"):
        first = [normalizers.Prepend("▁")] if family == "llama" else []
        backend.normalizer, backend.pre_tokenizer = normalizers.Sequence([*first, normalizers.Replace(" ", "▁")]), None
    names = {"unk_token": "<unk>", "pad_token": "<pad>", "model_input_names": ["input_ids", "attention_mask"]}
    return TokenizersBackend(tokenizer_object=backend, model_max_length=64, **names)
