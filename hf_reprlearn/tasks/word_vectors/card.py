"""What a model card says of word vectors."""

from hf_reprlearn.metrics.records import SCORES, scored_sets
from hf_reprlearn.tasks.card import TaskCard
from hf_reprlearn.text.markdown import code, table


class VectorsCard(TaskCard):
    pipeline_tag = "feature-extraction"

    def usage(self) -> str:
        return (
            "vectors = hf_reprlearn.load_vectors(MODEL)\nword = vectors.words[len(vectors) // 50]\n"
            "print(word, vectors[word].shape, vectors.most_similar(word))"
        )

    def summary(self) -> list[str]:
        words = self.config.vocab_size - len(self.config.special_ids)
        return [self.opening(f"with vectors of {self.config.embedding_size} dimensions for {words:,} words")]

    def scores(self) -> list[str]:
        rows = []
        for split, name, scores in scored_sets(self.results):
            metric = next(metric for metric in SCORES if metric in scores)
            value = "none" if scores[metric] is None else f"{scores[metric]:.4f}"
            rows.append([code(name), split, metric, value, f"{scores['coverage']:.1%}"])
        if not rows:
            return ["The vectors were not scored. `reprlearn evaluate` scores them on a similarity or analogy file."]
        note = "The scores are those of one run, on the items whose words are all in the vocabulary."
        return [table(["File", "Split", "Score", "Value", "Coverage"], rows), note]

    def limits(self) -> list[str]:
        return [
            "A word has one vector for all its senses. The vectors take on the associations and biases of their text."
        ]
