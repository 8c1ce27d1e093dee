try:
    from hf_reprlearn import Seq2SeqConfig, Seq2SeqModel, Seq2SeqForAutoencoding, Seq2SeqForMultipleChoice, Seq2SeqForQuestionAnswering, Seq2SeqForSequenceClassification, Seq2SeqForTokenClassification, Seq2SeqForTranslation
except ModuleNotFoundError as error:
    if error.name != "hf_reprlearn":
        raise
    raise ModuleNotFoundError("This model needs hf_reprlearn, which is not on PyPI: run `pip install .` in a clone of its repository.") from None
