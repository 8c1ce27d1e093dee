"""The coreference pipeline."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hf_reprlearn.options import option
from hf_reprlearn.runtime.entities import WordParameters
from hf_reprlearn.tasks.coreference.predictor import find_clusters
from hf_reprlearn.tasks.sentence_pipeline import Document, SentencePipeline


@dataclass(frozen=True, kw_only=True)
class ClusterParameters(WordParameters):
    """Finding clusters of mentions."""

    singletons: bool = option("Give the clusters of one mention, if the model learnt to find any.", True)


class CoreferencePipeline(SentencePipeline):
    """Finds the mentions in a text that refer to the same thing.

    A text gives a list of clusters, each a list of `{"word", "start", "end"}` in the order of the text.

    Keyword Args:
        singletons (bool): False leaves out the clusters of one mention, if the model learnt to find any.
        split_into (str | Callable): What a text is split into: "sentences", "blocks", "lines", "paragraphs", "none", or
            a function that returns sentences. By default as the model was trained.
        is_split_into_words (bool): Split words only at spaces, and also end a sentence at the end of each line.
    """

    parameters_class = ClusterParameters

    def run(self, items: Iterator[Document], parameters: ClusterParameters) -> Iterator[Any]:
        for text in items:
            clusters = find_clusters(self.model, self.tokenizer, text.sentences)
            kept = (cluster for cluster in clusters if parameters.singletons or len(cluster) > 1)
            yield [[text.span(*mention) for mention in cluster] for cluster in kept]
