from hf_reprlearn import GloveConfig, GloveModel
