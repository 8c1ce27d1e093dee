from hf_reprlearn import MlpConfig, MlpModel, MlpForClassification, MlpForAutoencoding
