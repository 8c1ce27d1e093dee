from hf_reprlearn import BowConfig, BowModel, BowForSequenceClassification, BowForMultipleChoice
