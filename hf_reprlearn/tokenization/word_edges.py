"""Reading from a stock tokenizer's vocabulary where words begin and end."""

from collections.abc import Callable

from tokenizers import decoders
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.text.piece_kinds import CLOSES, OPENS, SPACED, SPECIAL, kind_of, pack


def piece_kinds(tokenizer: PreTrainedTokenizerBase) -> str:
    """Return the value of a tagger's `piece_kinds`, for WordPiece, byte-level BPE or SentencePiece.

    In any other vocabulary only the special tokens are told from the rest, and the tagger reads each token as a word.
    """
    vocabulary = tokenizer.get_vocab()
    kinds, kind = bytearray(max(vocabulary.values()) + 1), _reader(tokenizer, vocabulary)
    for token, index in vocabulary.items():
        kinds[index] = kind(token)
    added = tokenizer.added_tokens_decoder
    for index, token in added.items():
        is_text = not token.special or index in (tokenizer.unk_token_id, tokenizer.mask_token_id)
        kinds[index] = OPENS | CLOSES if is_text else SPECIAL
    if tokenizer.unk_token_id in (tokenizer.eos_token_id, tokenizer.bos_token_id) and tokenizer.unk_token_id in added:
        kinds[tokenizer.unk_token_id] = SPECIAL  # GPT-2 has one token for all three, and no word is unknown to it
    return pack(bytes(kinds))


def _reader(tokenizer: PreTrainedTokenizerBase, vocabulary: dict[str, int]) -> Callable[[str], int]:
    model = getattr(getattr(tokenizer, "backend_tokenizer", None), "model", None)
    if prefix := getattr(model, "continuing_subword_prefix", None):
        return lambda token: 0 if token.startswith(prefix) else SPACED | kind_of(token)
    if "Ġ" in vocabulary and sum(token[:1] == "Ġ" for token in vocabulary) > sum("▁" in token for token in vocabulary):
        decoder = decoders.ByteLevel()
        return lambda token: kind_of(decoder.decode([token]))
    return lambda token: 0 if token.startswith("<0x") else kind_of(token.replace("▁", " "))
