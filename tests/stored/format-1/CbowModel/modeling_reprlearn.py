from hf_reprlearn import CbowConfig, CbowModel
