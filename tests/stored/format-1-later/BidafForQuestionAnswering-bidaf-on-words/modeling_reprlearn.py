from hf_reprlearn import BidafConfig, BidafModel, BidafForQuestionAnswering
