from hf_reprlearn import SkipGramConfig, SkipGramModel
