"""Plain torch modules, usable without the rest of the library."""

from hf_reprlearn.nn.char_cnn import CharCNN
from hf_reprlearn.nn.crf import CRF
from hf_reprlearn.nn.dropout import VariationalDropout
from hf_reprlearn.nn.embedding import WordEmbedding
from hf_reprlearn.nn.recurrent import RecurrentStack

__all__ = ["CRF", "CharCNN", "RecurrentStack", "VariationalDropout", "WordEmbedding"]
