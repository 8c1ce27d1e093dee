"""Questions about passages: SQuAD, Hub data sets in its layout, and the user's own files."""

from hf_reprlearn.data.questions.records import NOT_FOUND, load_question_file, read_questions
from hf_reprlearn.data.questions.sources import QuestionData, load_question_split, load_question_splits

__all__ = [
    "NOT_FOUND",
    "QuestionData",
    "load_question_file",
    "load_question_split",
    "load_question_splits",
    "read_questions",
]
