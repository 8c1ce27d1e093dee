"""The config of the recurrent encoder-decoders."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.translation import TranslatorConfig
from hf_reprlearn.nn.recurrent import check_shape
from hf_reprlearn.nn.recurrent_decoders import DECODERS, DecoderShape


@strict
class Seq2SeqConfig(TranslatorConfig):
    """The shape of a recurrent encoder-decoder, beside the fields of `TranslatorConfig`.

    Args:
        embedding_size: The width of a token's vector.
        cell: "lstm", "gru" or "rnn".
        hidden_size: The width of the decoder's state, and of the encoder's. Two directions get half of it each.
        num_hidden_layers: The layers of the encoder, and of the decoder.
        bidirectional: Whether the encoder reads in both directions.
        reverse_source: Whether it reads the source from its end, so that both texts' first words lie close together.
        attention_score: "none" for the decoder of Sutskever et al. 2014, "additive" for that of Bahdanau et al. 2015,
            or "dot", "general" or "concat" for that of Luong et al. 2015.
        input_feeding: Whether the result of attention also enters the recurrent layers, beside being joined to their
            state for the prediction.
        dropout: Dropout on the embeddings and on each layer's output.
    """

    model_type = "reprlearn-seq2seq"
    minimums = dict.fromkeys(("vocab_size", "embedding_size", "hidden_size", "num_hidden_layers"), 1)

    embedding_size: int = 256
    cell: str = "lstm"
    hidden_size: int = 256
    num_hidden_layers: int = 1
    bidirectional: bool = True
    reverse_source: bool = False
    attention_score: str = "general"
    input_feeding: bool = True
    dropout: float | int = 0.2

    def validate_shape(self) -> None:
        check_shape(self.cell, self.hidden_size, self.bidirectional)
        self.check_choices(attention_score=DECODERS)

    @property
    def decoder_shape(self) -> DecoderShape:
        sizes = self.embedding_size, self.hidden_size, self.num_hidden_layers
        return DecoderShape(*sizes, self.cell, self.dropout, self.attention_score, self.input_feeding)

    @property
    def sentence_pooling(self) -> str:
        """Without attention the final state is the sentence's vector, as in figure 2 of Sutskever et al. 2014."""
        if self.attention_score != "none" or (self.bidirectional and self.reverse_source):
            return "mean"
        return "first" if self.reverse_source else "last"
