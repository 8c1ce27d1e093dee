from hf_reprlearn import FastTextConfig, FastTextModel
