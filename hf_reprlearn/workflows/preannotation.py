# TODO: callers move to workflows.prediction
from hf_reprlearn.workflows.prediction import write_predictions as write_predictions
