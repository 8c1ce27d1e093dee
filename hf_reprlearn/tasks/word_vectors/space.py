"""Looking up word vectors, and finding nearest words."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.word_vectors import VectorsPreTrainedModel
from hf_reprlearn.runtime.whole_texts import unit_rows
from hf_reprlearn.tasks.embedder import Embedder
from hf_reprlearn.tokenization import WordTokenizer

Query = str | NDArray[np.float32]

_WORDS_AT_ONCE = 4096


class WordVectors(Embedder):
    """A mapping from words to NumPy vectors, as `hf_reprlearn.load_vectors` returns it.

    `vectors[word]` is a word's vector, `(size,)`, and `vectors[words]` an array, `(words, size)`. A word outside the
    vocabulary has a vector too if the model can build one from n-grams or word pieces. Otherwise it raises a
    `UserError`.

    Args:
        model: A model of word vectors.
        tokenizer: Its tokenizer.
    """

    def __init__(self, model: VectorsPreTrainedModel, tokenizer: WordTokenizer) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.size = model.config.embedding_size

    @cached_property
    def ids(self) -> dict[str, int]:
        """The token id of each word of the vocabulary. Of word pieces, only those that are whole words are listed."""
        special, tokens = set(self.tokenizer.all_special_ids), self.tokenizer.tokens()
        if not self.tokenizer.is_word_level:
            texts = [text.strip() for text in self.tokenizer.batch_decode([[index] for index in range(len(tokens))])]
            encoded = self.tokenizer([[text] for text in texts], is_split_into_words=True, add_special_tokens=False)
            special.update(index for index, ids in enumerate(encoded["input_ids"]) if ids != [index])
            tokens = texts
        return {token: index for index, token in enumerate(tokens) if index not in special}

    @cached_property
    def words(self) -> list[str]:
        """The vocabulary, in the model's order, which is usually that of falling frequency."""
        return list(self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __contains__(self, word: str) -> bool:
        """Whether the vocabulary lists the word."""
        return word in self.ids or self.tokenizer.normalize(word) in self.ids

    def __getitem__(self, words: str | Sequence[str]) -> NDArray[np.float32]:
        """Return a word's vector, or a row for each of several."""
        if isinstance(words, str):
            return self[[words]][0]
        vectors, found = self.lookup(words)
        if not found.all():
            word = words[int(found.argmin())]
            raise UserError(f"{word!r:.60} is not among the model's {len(self):,} words, so it has no vector.")
        return vectors

    @torch.no_grad()
    def lookup(self, words: Sequence[str]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Look up words, without failing on those that have no vector.

        Args:
            words: The words.

        Returns:
            The vectors, `(words, size)`, with zeros for a word that has none, and a boolean for each word that says
                whether it has one.
        """
        sums, counts = torch.zeros(len(words), self.size), torch.zeros(len(words))
        for start in range(0, len(words), _WORDS_AT_ONCE):
            options = {"is_split_into_words": True, "add_special_tokens": False, "verbose": False}
            inputs = self.tokenizer([list(words[start : start + _WORDS_AT_ONCE])], return_tensors="pt", **options)
            owners = start + inputs["word_ids"][0]
            inputs = inputs.to(self.model.device)
            vectors = self.model(**inputs).last_hidden_state[0]
            has_vector = self.model.is_word(inputs["input_ids"][0], None) | vectors.any(1)  # or some known n-gram
            sums.index_add_(0, owners, vectors.to(sums))
            counts.index_add_(0, owners, has_vector.to(counts))
        return (sums / counts.clamp(min=1)[:, None]).numpy(), (counts > 0).numpy()

    def embed(self, texts: Sequence[str]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """As `lookup`, but a text that is not itself in the vocabulary is the mean of its words."""
        split = [self._words_of(text) for text in texts]
        places = {word: place for place, word in enumerate(dict.fromkeys(word for words in split for word in words))}
        vectors, found = map(torch.from_numpy, self.lookup(list(places)))
        rows = [[places[word] for word in words] for words in split]
        flat = torch.tensor([place for row in rows for place in row], dtype=torch.int64)
        starts = torch.tensor([0, *map(len, rows)]).cumsum(0)[:-1]
        table = torch.cat([vectors, found[:, None]], dim=1)
        sums = torch.nn.functional.embedding_bag(flat, table, starts, mode="sum")
        return (sums[:, :-1] / sums[:, -1:].clamp(min=1)).numpy(), (sums[:, -1] > 0).numpy()

    def _words_of(self, text: str) -> list[str]:
        if text in self:
            return [text]
        text = text.strip()
        is_spelt = self.model.ngrams is not None and len(text.split()) == 1
        return [text] if is_spelt or self.tokenizer.listed_as(text) in self.ids else self.tokenizer.split(text).words

    def blocks(self, limit: int | None = None) -> Iterator[NDArray[np.float32]]:
        """Stream the vectors of the vocabulary, or of its first `limit` words."""
        for ids in torch.tensor(list(self.ids.values())[:limit], device=self.model.device).split(_WORDS_AT_ONCE):
            with torch.no_grad():
                vectors = self.model.word_vectors(ids)
            yield vectors.float().cpu().numpy()

    def units(self, limit: int | None = None) -> NDArray[np.float32]:
        """Return those vectors at length 1, `(words, size)`."""
        units, done = np.empty((len(self.words[:limit]), self.size), np.float32), 0
        for block in self.blocks(limit):
            units[done : done + len(block)] = unit_rows(block)
            done += len(block)
        return units

    @cached_property
    def _units(self) -> NDArray[np.float32]:
        return self.units()

    def similarity(self, first: str, second: str) -> float:
        """Compute the cosine similarity of two words.

        Args:
            first: A word.
            second: Another word.

        Returns:
            The cosine, from -1 to 1.
        """
        return float(unit_rows(self[first]) @ unit_rows(self[second]))

    def most_similar(
        self, positive: Query | Sequence[Query] = (), negative: Query | Sequence[Query] = (), topn: int = 10
    ) -> list[tuple[str, float]]:
        """Find the words nearest to the sum of the `positive` words minus the `negative` ones.

        Each vector is scaled to length 1 first, as in gensim. `most_similar(["king", "woman"], ["man"])` answers an
        analogy.

        Args:
            positive: A word or a NumPy vector, or a list of them, to add.
            negative: The same, to subtract.
            topn: The number of words to return.

        Returns:
            `(word, cosine)` for each, the nearest first. The given words are left out.
        """
        positive, negative = _listed(positive), _listed(negative)
        if not (queries := [*positive, *negative]) or topn < 1:
            raise UserError("Give at least one word, and ask for at least one neighbour.")
        signs = np.array([1] * len(positive) + [-1] * len(negative), np.float32)
        cosines = self._units @ unit_rows(signs @ unit_rows(np.stack([self._vector_of(query) for query in queries])))
        asked = [query for query in queries if isinstance(query, str)]
        left_out = {self.tokenizer.listed_as(word.strip()) for word in asked} | set(asked)
        count = min(topn + len(left_out), len(cosines))
        best = np.sort(np.argpartition(-cosines, count - 1)[:count])
        ranked = [(self.words[row], float(cosines[row])) for row in best[np.argsort(-cosines[best], kind="stable")]]
        return [(word, cosine) for word, cosine in ranked if word not in left_out][:topn]

    def _vector_of(self, query: Query) -> NDArray[np.float32]:
        if not isinstance(query, str):
            if np.shape(query) != (self.size,):
                raise UserError(f"{query!r:.60} is neither a word nor a vector of {self.size} numbers.")
            return np.asarray(query, np.float32)
        vectors, found = self.embed([query])
        if not found[0]:
            raise UserError(f"{query!r:.60} has no vector in this model, and so no neighbours.")
        return vectors[0]


def _listed(queries: Query | Sequence[Query]) -> list[Query]:
    if isinstance(queries, str) or (isinstance(queries, np.ndarray) and queries.ndim == 1):
        return [queries]
    return list(queries)
