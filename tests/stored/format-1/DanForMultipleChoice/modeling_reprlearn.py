from hf_reprlearn import DanConfig, DanModel, DanForSequenceClassification, DanForMultipleChoice
