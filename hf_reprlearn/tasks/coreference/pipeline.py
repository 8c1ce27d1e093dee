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
    """Gives a text a list of clusters, each a list of `{"word", "start", "end"}`, in the order of the text.

    Args:
        singletons: False leaves out the clusters of one mention, if the model learnt to give any.
        is_split_into_words: Split words only at spaces, and end a sentence at each line's end too.
    """

    parameters_class = ClusterParameters

    def run(self, items: Iterator[Document], parameters: ClusterParameters) -> Iterator[Any]:
        for text in items:
            clusters = find_clusters(self.model, self.tokenizer, text.sentences)
            kept = (cluster for cluster in clusters if parameters.singletons or len(cluster) > 1)
            yield [[text.span(*mention) for mention in cluster] for cluster in kept]
