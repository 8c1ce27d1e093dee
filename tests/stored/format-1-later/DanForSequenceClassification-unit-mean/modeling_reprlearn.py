try:
    from hf_reprlearn import DanConfig, DanModel, DanForMultipleChoice, DanForSequenceClassification
except ModuleNotFoundError as error:
    if error.name != "hf_reprlearn":
        raise
    raise ModuleNotFoundError("This model needs hf_reprlearn, which is not on PyPI: run `pip install .` in a clone of its repository.") from None
