"""Learning a vocabulary of subwords from which any text comes back exactly."""

from collections.abc import Iterable

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import TokenizersBackend

from hf_reprlearn.errors import UserError

SPECIAL_TOKENS = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
SMALLEST_VOCABULARY = 256 + len(SPECIAL_TOKENS)


def train_subword_tokenizer(
    texts: Iterable[str], vocab_size: int = 8000, min_count: int = 2, model_max_length: int = 256
) -> TokenizersBackend:
    """Learn byte-pair merges (Sennrich et al. 2016) over bytes (Radford et al. 2019), so that no token is unknown.

    The result is a stock tokenizer, which ends each text with `</s>`. For translation, give it both languages.

    Args:
        texts: Raw text.
        vocab_size: The most tokens, of which the bytes and the special tokens take 259.
        min_count: A pair that is seen fewer times is not merged.
        model_max_length: The most tokens in a text.
    """
    if vocab_size < SMALLEST_VOCABULARY:
        raise UserError(f"{vocab_size} subwords are too few to hold every byte. Give {SMALLEST_VOCABULARY} or more.")
    backend = Tokenizer(models.BPE())
    backend.normalizer = normalizers.Prepend(" ")  # so that the first word is spelt like any other
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", left=1)])
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        min_frequency=min_count,
        special_tokens=list(SPECIAL_TOKENS.values()),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        max_token_length=64,
        show_progress=False,
    )
    backend.train_from_iterator(texts, trainer)
    end = SPECIAL_TOKENS["eos_token"]
    backend.post_processor = processors.TemplateProcessing(
        single=f"$A {end}", pair=f"$A {end} $B:1 {end}:1", special_tokens=[(end, backend.token_to_id(end))]
    )
    return TokenizersBackend(
        tokenizer_object=backend,
        model_input_names=["input_ids", "attention_mask"],
        model_max_length=model_max_length,
        split_special_tokens=True,
        clean_up_tokenization_spaces=False,
        **SPECIAL_TOKENS,
    )
