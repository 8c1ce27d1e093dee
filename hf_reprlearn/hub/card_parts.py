"""The card of each task."""

# TODO: callers move to metrics.records and Task.card_class
from hf_reprlearn.metrics.records import SCORES, main_score, scored_sets  # noqa: F401
from hf_reprlearn.tasks.autoencoding.card import AutoencodingCard
from hf_reprlearn.tasks.classification.card import ClassificationCard, MultipleChoiceCard
from hf_reprlearn.tasks.coreference.card import CoreferenceCard
from hf_reprlearn.tasks.language_modeling.card import BidirectionalCard, CausalCard, MaskedCard, SkipThoughtCard
from hf_reprlearn.tasks.multi_task.card import MultiTaskCard
from hf_reprlearn.tasks.numeric.card import NumericAutoencodingCard, NumericClassificationCard
from hf_reprlearn.tasks.question_answering.card import QuestionAnsweringCard
from hf_reprlearn.tasks.semantic_roles.card import SemanticRolesCard
from hf_reprlearn.tasks.similarity.card import SimilarityCard
from hf_reprlearn.tasks.tagging.card import TaggingCard
from hf_reprlearn.tasks.translation.card import TranslationCard
from hf_reprlearn.tasks.word_vectors.card import VectorsCard

CARDS = {
    "token-classification": TaggingCard,
    "text-classification": ClassificationCard,
    "multiple-choice": MultipleChoiceCard,
    "sentence-similarity": SimilarityCard,
    "question-answering": QuestionAnsweringCard,
    "translation": TranslationCard,
    "word-vectors": VectorsCard,
    "text-generation": CausalCard,
    "fill-mask": MaskedCard,
    "bidirectional-lm": BidirectionalCard,
    "skip-thought": SkipThoughtCard,
    "text-autoencoding": AutoencodingCard,
    "numeric-autoencoding": NumericAutoencodingCard,
    "numeric-classification": NumericClassificationCard,
    "multi-task": MultiTaskCard,
    "semantic-role-labeling": SemanticRolesCard,
    "coreference": CoreferenceCard,
}
