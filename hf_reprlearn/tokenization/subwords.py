"""Learning a vocabulary of subwords from which any text comes back exactly."""

from collections.abc import Iterable
from typing import NamedTuple

from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import TokenizersBackend

from hf_reprlearn.errors import UserError

SPECIAL_TOKENS = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}


class _Style(NamedTuple):
    """The special tokens, and where they stand around a text and a pair."""

    special_tokens: dict[str, str]
    single: str
    pair: str


_STYLES = {
    "translation": _Style(SPECIAL_TOKENS, "$A </s>", "$A </s> $B:1 </s>:1"),
    "causal": _Style(SPECIAL_TOKENS | {"cls_token": "<s>"}, "<s> $A", "<s> $A </s> $B:1"),
    "masked": _Style(
        {"pad_token": "[PAD]", "cls_token": "[CLS]", "sep_token": "[SEP]", "mask_token": "[MASK]"},
        "[CLS] $A [SEP]",
        "[CLS] $A [SEP] $B:1 [SEP]:1",
    ),
}


def train_subword_tokenizer(
    texts: Iterable[str],
    vocab_size: int = 8000,
    min_count: int = 2,
    model_max_length: int = 256,
    style: str = "translation",
    lowercase: bool = False,
) -> TokenizersBackend:
    """Learn byte-pair merges (Sennrich et al. 2016) over bytes (Radford et al. 2019), so that no token is unknown.

    The result is a stock tokenizer. For translation, give it both languages.

    Args:
        texts: Raw text.
        vocab_size: The most tokens, of which the bytes and the special tokens take 259, or with a mask token 260.
        min_count: A pair that is seen fewer times is not merged.
        model_max_length: The most tokens in a text.
        style: "translation" ends each text with `</s>`, "causal" opens it with `<s>`, and "masked" has BERT's tokens.
        lowercase: Whether text is put in lower case first, and so comes back in it.

    Returns:
        The tokenizer.

    Examples:
        >>> tokenizer = hf_reprlearn.train_subword_tokenizer(["the cat sat", "the dog sat"], vocab_size=300)
        >>> tokenizer.decode(tokenizer("the zebra sat")["input_ids"], skip_special_tokens=True)
        'the zebra sat'
    """
    if style not in _STYLES:
        raise UserError(f"style={style!r} is unknown; choose from {', '.join(_STYLES)}.")
    named, single, pair = _STYLES[style]
    specials = list(dict.fromkeys(named.values()))
    if vocab_size < 256 + len(specials):
        raise UserError(f"{vocab_size} subwords are too few to hold every byte. Give {256 + len(specials)} or more.")
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.normalizer = normalizers.Lowercase() if lowercase else None
    if style == "translation":
        space = normalizers.Prepend(" ")  # so that the first word is spelt like any other
        backend.normalizer = normalizers.Sequence([backend.normalizer, space]) if lowercase else space
    elif style == "masked":  # likewise, but not behind every [MASK]
        space_first = pre_tokenizers.Metaspace(" ", prepend_scheme="first", split=False)
        backend.pre_tokenizer = pre_tokenizers.Sequence([space_first, backend.pre_tokenizer])
    if style != "causal":
        backend.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", left=1)])
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        min_frequency=min_count,
        special_tokens=[
            AddedToken(token, lstrip=token == "[MASK]", special=True, normalized=False) for token in specials
        ],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        max_token_length=64,
        show_progress=False,
    )
    backend.train_from_iterator(texts, trainer)
    used = [(token, backend.token_to_id(token)) for token in specials if token in pair]
    backend.post_processor = processors.TemplateProcessing(single=single, pair=pair, special_tokens=used)
    types = ["token_type_ids"] if style == "masked" else []
    return TokenizersBackend(
        tokenizer_object=backend,
        model_input_names=["input_ids", *types, "attention_mask"],
        model_max_length=model_max_length,
        split_special_tokens=style != "masked",  # whose users write [MASK]
        clean_up_tokenization_spaces=False,
        **named,
    )
