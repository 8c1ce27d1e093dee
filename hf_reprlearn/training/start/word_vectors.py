"""Starting an encoder's vocabulary and embedding from pretrained word vectors."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hf_reprlearn.errors import UserError
from hf_reprlearn.nn import WordEmbedding
from hf_reprlearn.tasks.registry import all_tasks
from hf_reprlearn.text.words import case_variants
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.vocabulary import SPECIAL_TOKENS
from hf_reprlearn.training.output.results import portable
from hf_reprlearn.training.recipe.plan import Recipe

logger = logging.getLogger(__name__)


class Pretrained(NamedTuple):
    """Pretrained vectors, matched to a tokenizer.

    Args:
        tokenizer: The model's.
        vectors: `(tokens, size)`.
        found: `(tokens,)`, true where a token has a pretrained vector.
        trained: How many of the first ids have vectors that training may change.
        report: The coverage, for `results.json`.
    """

    tokenizer: WordTokenizer
    vectors: Tensor
    found: Tensor
    trained: int
    report: dict[str, Any]

    def fill(self, embedding: WordEmbedding) -> None:
        embedding.weight.data[self.found] = self.vectors[self.found]
        if self.trained == 0:
            embedding.requires_grad_(False)
        elif self.trained < len(self.vectors):
            embedding.train_only(self.trained)


def match_pretrained(recipe: Recipe, tokenizer: WordTokenizer, counts: Mapping[str, int]) -> Pretrained:
    """Find a vector for each token. A vocabulary that was learnt from `counts` also gains the vectors' other words.

    With frozen vectors, a word that has none is left out of the vocabulary, and only the special tokens are trained.
    """
    arguments = recipe.model
    vectors_task: Any = next(task for task in all_tasks().values() if hasattr(task, "read_vectors"))
    source = vectors_task.read_vectors(arguments.word_vectors, arguments.max_word_vectors, **recipe.hub_options)
    learnt, frozen = arguments.tokenizer_name is None, arguments.freeze_word_vectors
    spellings = {tokenizer.normalize(word): word for word in reversed(source.words[: arguments.max_word_vectors])}
    tokens = tokenizer.tokens()
    vectors, ways = _find(source, tokens, spellings)
    if learnt:
        ways[: len(SPECIAL_TOKENS)] = "missing"
    report = _report(recipe, tokenizer, counts, ways)
    found, trained = ways != "missing", 0 if frozen else len(tokens)

    if learnt:
        kept = [index for index in range(len(tokens)) if index < len(SPECIAL_TOKENS) or found[index] or not frozen]
        listed = set(tokens)
        unseen = [word for word in reversed(spellings) if word not in listed] if arguments.keep_unseen_words else []
        unseen.sort(key=lambda word: source.ids[spellings[word]])
        tokenizer = WordTokenizer.from_words(
            [tokens[index] for index in kept[len(SPECIAL_TOKENS) :]] + unseen,
            normalizer=tokenizer.backend_tokenizer.normalizer,
            normalize_typography=arguments.normalize_typography,
            case_fallback=True,
            characters="char_ids" in tokenizer.model_input_names,
            first_rare_id=None if frozen else tokenizer.init_kwargs["first_rare_id"],
            word_pattern=tokenizer.init_kwargs["word_pattern"],
        )
        vectors = np.concatenate([vectors[kept], _find(source, unseen, spellings)[0]])
        found = np.concatenate([found[kept], np.ones(len(unseen), bool)])
        trained = trained or len(SPECIAL_TOKENS)
        report["unseen_words_kept"] = len(unseen)

    mask = torch.from_numpy(found)
    table = _resized(torch.from_numpy(vectors), mask, recipe)
    if arguments.word_vector_length is not None:
        table = arguments.word_vector_length * torch.nn.functional.normalize(table)
    return Pretrained(tokenizer, table, mask, trained, report | {"size": table.size(1), "frozen": frozen})


def _find(
    source: Any, tokens: Sequence[str], spellings: Mapping[str, str]
) -> tuple[NDArray[np.float32], NDArray[np.str_]]:
    """Return each token's vector, and the way in which it was found."""
    ids, ways = np.full(len(tokens), -1), np.full(len(tokens), "missing", dtype="U10")
    for index, token in enumerate(tokens):
        for word in (token, spellings.get(token, token), *case_variants(token)):
            if (listed := source.tokenizer.backend_tokenizer.token_to_id(word)) is not None:
                ids[index], ways[index] = listed, "exact" if word == token else "other_case"
                break
    vectors, others = np.zeros((len(tokens), source.size), np.float32), np.flatnonzero(ids < 0)
    with torch.no_grad():
        vectors[ids >= 0] = source.model.word_vectors(torch.from_numpy(ids[ids >= 0])).float().numpy()
    vectors[others], spelt = source.lookup([tokens[index] for index in others.tolist()])
    ways[others[spelt]] = "spelt"
    return vectors, ways


def token_uses(tokenizer: WordTokenizer, counts: Mapping[str, int]) -> NDArray[np.float64]:
    """Return how often each token occurs in a text that has these counts of words."""
    encoded = tokenizer([list(counts)], is_split_into_words=True, add_special_tokens=False, verbose=False)
    uses = np.zeros(len(tokenizer))
    np.add.at(uses, encoded["input_ids"][0], np.array(list(counts.values()))[encoded["word_ids"][0]])
    return uses


def _report(
    recipe: Recipe, tokenizer: WordTokenizer, counts: Mapping[str, int], ways: NDArray[np.str_]
) -> dict[str, Any]:
    """Say how many of the training text's distinct tokens, and how many of its running ones, have a vector."""
    name, uses = recipe.model.word_vectors, token_uses(tokenizer, counts)
    uses[tokenizer.all_special_ids] = 0
    tally, covered = Counter(ways[uses > 0].tolist()), uses[ways != "missing"].sum() / max(uses.sum(), 1)
    if not covered:
        raise UserError(f"--word_vectors {name} has no word of the training text. Is it of the same language?")
    logger.log(
        logging.INFO if covered > 0.5 else logging.WARNING,
        f"%s covers {covered:.1%}% of the running words, and {tally.total() - tally['missing']:,} of {tally.total():,} "
        f"distinct ones: {tally['exact']:,} as they are, {tally['other_case']:,} in another case, {tally['spelt']:,} "
        "from n-grams or pieces.",
        name,
    )
    found = {way: tally[way] for way in ("exact", "other_case", "spelt", "missing")}
    return {"source": portable(name), "coverage": round(float(covered), 4), "words": found}


def _resized(vectors: Tensor, found: Tensor, recipe: Recipe) -> Tensor:
    """Keep the principal components, if `embedding_size` was set along with the vectors and asks for fewer.

    The mean of a vocabulary is that of its many rare words. Subtracting it makes BERT's short vectors of frequent words
    long, and they then outweigh the others in the mean of a text.
    """
    size, width = recipe.config.get("embedding_size"), vectors.size(1)
    if size in (None, width) or ("word_vectors" in recipe.overrides and "embedding_size" not in recipe.overrides):
        return vectors
    if size > width:
        raise UserError(
            f"--embedding_size {size} is more than the {width} of {recipe.model.word_vectors}. Leave it out."
        )
    logger.info("The vectors' %d dimensions are reduced to their %d principal components.", width, size)
    centred = vectors - vectors[found].mean(0) if recipe.model.center_word_vectors else vectors
    return centred @ torch.linalg.eigh(centred[found].T @ centred[found]).eigenvectors[:, -size:].flip(1)
