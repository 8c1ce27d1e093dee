try:
    from hf_reprlearn import CompositeConfig, CompositeModel, CompositeForAutoencoding, CompositeForMultipleChoice, CompositeForQuestionAnswering, CompositeForSequenceClassification, CompositeForTokenClassification
except ModuleNotFoundError as error:
    if error.name != "hf_reprlearn":
        raise
    raise ModuleNotFoundError("This model needs hf_reprlearn, which is not on PyPI: run `pip install .` in a clone of its repository.") from None
