"""Questions about passages: SQuAD, Hub data sets in its layout, and the user's own files."""

from hf_reprlearn.data.questions.records import load_question_file, questions_of, read_questions
from hf_reprlearn.data.questions.sources import QuestionData, load_question_split, load_question_splits

__all__ = [
    "QuestionData",
    "load_question_file",
    "load_question_split",
    "load_question_splits",
    "questions_of",
    "read_questions",
]
