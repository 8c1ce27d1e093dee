"""The mixin that makes an encoder of text an autoencoder."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.autoencoding import AMORTIZED, TEXT_AUTOENCODING, AutoencoderOutput, AutoencodingMixin
from hf_reprlearn.modeling.head_inputs import real_tokens, refuse_flattened, refuse_withheld_labels
from hf_reprlearn.modeling.heads import AUTOENCODER_KEYS, DECODER_KEYS, GENERATION_FIELDS
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.language_modeling import own_cache
from hf_reprlearn.modeling.output_embeddings import OutputEmbeddingsMixin
from hf_reprlearn.modeling.private_api import OwnCacheGenerationMixin
from hf_reprlearn.modeling.replicas import is_replica
from hf_reprlearn.modeling.translation import shift_right
from hf_reprlearn.modeling.versions import accepts_past_key_values
from hf_reprlearn.modeling.withheld_logits import LogitsOnRequest, wants_logits
from hf_reprlearn.nn.decoding import Decoded, DecoderCache, Source
from hf_reprlearn.nn.pooling import Pooling
from hf_reprlearn.nn.vocabulary import VocabularySoftmax
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.masking import own_labels, up_to_last
from hf_reprlearn.ops.packing import Packing
from hf_reprlearn.ops.variational import Losses

_USUAL_LENGTH = 128


@dataclass
class TextAutoencoderOutput(LogitsOnRequest, AutoencoderOutput):
    """A `Trainer`'s step has `logits` only with `output_logits`."""


class TextAutoencodingMixin(AutoencodingMixin, OutputEmbeddingsMixin, OwnCacheGenerationMixin):
    """Writes a text again from its pooled vector (Dai & Le 2015), or from a draw of its code (Bowman et al. 2016).

    The class that uses this has `build_decoder`. The decoder reads the encoder's word vectors. One token, the
    separator, opens its input and ends its output.
    """

    task = TEXT_AUTOENCODING
    head_fields = {"pooling", *AUTOENCODER_KEYS, *DECODER_KEYS, *GENERATION_FIELDS} - {
        "attention_score",
        "input_feeding",
    }
    head_defaults = {"rare_word_dropout": 0.0}
    fixed_fields = {"is_pair": False}
    predicts_words = True
    output_layer = "lm_head"

    def build_head(self) -> None:
        config = self.config
        ends = (config.sep_token_id, getattr(config.get_text_config(), "eos_token_id", None))
        if (end_id := next((each for each in ends if isinstance(each, int)), None)) is None:
            raise UserError(
                "An autoencoder needs a token that ends a text. Take a tokenizer that has a separator or an end token, "
                "and build the config with `for_tokenizer`."
            )
        self.end_id = end_id
        self.pooling = Pooling(config.pooling, config.hidden_size, getattr(config, "bidirectional", False))
        self.build_bottleneck(self.pooling.output_size)
        self.decoder = self.build_decoder()
        own_width = None if getattr(config, "tie_word_embeddings", True) else self.decoder.output_size
        size, sampled = self.get_input_embeddings().num_embeddings, getattr(config, "num_sampled", 0)
        self.lm_head = VocabularySoftmax(nn.Identity(), size, own_width, num_sampled=sampled)

    @classmethod
    def embedding_class(cls, config: PreTrainedConfig) -> Any:
        return cls.auto_class

    def build_decoder(self) -> Any:
        raise NotImplementedError

    def start_as_copier(self) -> bool:
        """Give a new model weights with which it already copies a text roughly. Return whether it has such weights."""
        return False

    def summarize(
        self, input_ids: Tensor | None = None, attention_mask: Tensor | None = None, **inputs: Any
    ) -> tuple[Tensor, tuple[Tensor, ...] | None]:
        """Normalise the pooled vector before a bottleneck. The decoder would long ignore a vector of small values."""
        mask = real_tokens(input_ids, inputs.get("inputs_embeds"), attention_mask)
        refuse_flattened(self, mask, inputs)
        encoded = self.encoder(input_ids, attention_mask, **inputs, return_dict=True)
        summary = self.pooling(encoded.last_hidden_state, mask)
        if self.config.latent_size is not None:
            summary = nn.functional.layer_norm(summary, summary.shape[1:])
        return summary, encoded.hidden_states

    def labels_of(self, input_ids: Tensor | None = None, attention_mask: Tensor | None = None, **inputs: Any) -> Tensor:
        if input_ids is None:
            raise UserError(
                f"With inference={self.config.inference!r} a code is fitted to the text's tokens, which "
                "`inputs_embeds` do not name. Pass `input_ids`, or call the model with `labels`."
            )
        labels = own_labels(input_ids, attention_mask, self.config.cls_token_id, self.end_id)
        if is_replica(self):
            return nn.functional.pad(labels, (0, input_ids.size(1) + 1 - labels.size(1)), value=IGNORE_INDEX)
        return labels

    def _read(self, ids: Tensor, codes: Tensor, mask: Tensor | None, cache: DecoderCache | None = None) -> Decoded:
        """Run the decoder. A dropped word is zeros, where Bowman et al. have the vector of unknown words."""
        embedded = self.get_input_embeddings()(ids)
        if self.training and (chance := self.config.decoder_word_dropout):
            embedded = embedded * (torch.rand(ids.shape, device=ids.device) >= chance)[..., None]
        source = Source(codes[:, None].to(embedded.dtype), ids.new_ones(len(ids), 1, dtype=torch.bool))
        return self.run_decoder(embedded, mask, source, cache)

    def run_decoder(self, embedded: Tensor, mask: Tensor | None, source: Source, cache: DecoderCache | None) -> Decoded:
        """Read `(batch, length, width)` word vectors. A class whose decoder needs more than these overrides this."""
        return self.decoder(embedded, mask, source, cache)

    @property
    def decodes_slowly(self) -> bool:
        """Whether each new token costs a pass over all the earlier ones, so that scoring writes no texts."""
        return False

    def _states(self, codes: Tensor, labels: Tensor) -> tuple[Tensor, Packing]:
        """Return the `(tokens, width)` from which the labels that are not -100 are predicted."""
        labelled = labels != IGNORE_INDEX
        states = self._read(shift_right(labels, self.end_id, self.end_id), codes, up_to_last(labelled)).states
        packing = Packing(labels.size(0), labels.size(1), labelled)
        return packing.pack(states), packing

    def losses(self, codes: Tensor, labels: Tensor) -> Losses:
        labels = labels.repeat_interleave(codes.size(1), dim=0)
        states, packing = self._states(codes.flatten(0, 1), labels)
        total, each = self.lm_head.losses(states, packing.pack(labels), self.tied_vectors())
        return Losses(total, packing.unpack(each).sum(1).view(codes.shape[:2]))

    @accepts_past_key_values
    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        noise: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        encoder_outputs: ModelOutput | None = None,
        cache: DecoderCache | None = None,
        use_cache: bool | None = None,
        output_hidden_states: bool | None = None,
        output_logits: bool | None = None,
        num_items_in_batch: Tensor | int | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> AutoencoderOutput:
        """Encode a batch of texts, and score their reconstruction.

        Args:
            input_ids: The token ids, which may be corrupted, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            labels: The clean text's ids and then the end token, `(batch, target_length)`, with -100 at padding, as
                `DenoisingCollator` makes them. Without them, `logits` are for the tokens of `input_ids`.
            noise: Standard normal values for a VAE to use in place of its own draws, `(batch, samples, code_size)`.
            decoder_input_ids: For `generate`: the tokens for the decoder to read, `(batch, target_length)`.
            encoder_outputs: For `generate`: the codes as a `last_hidden_state`, `(batch, 1, code_size)`.
            cache: For `generate`: the decoder's state. `past_key_values` is another name for it.
            use_cache: For `generate`: whether to return a `cache`.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            output_logits: Whether a call with `labels` also returns `logits`. By default it does, except in a
                `Trainer`'s training step and in training with a sampled softmax.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            `codes`, `(batch, code_size)`, and `logits`, `(batch, target_length, vocab_size)`. With `labels` also the
                `loss`, and each example's `reconstruction_loss` and, for a VAE, `kl`.
        """
        table = self.tied_vectors()
        if encoder_outputs is not None and decoder_input_ids is not None:
            refuse_unused(self, kwargs | {"labels": labels})
            decoded = self._read(decoder_input_ids, encoder_outputs["last_hidden_state"][:, 0], None, own_cache(cache))
            return TextAutoencoderOutput(
                logits=self.lm_head(decoded.states, table), cache=decoded.cache if use_cache else None
            )
        if input_ids is None and inputs_embeds is None:
            raise UserError("Pass `input_ids` or `inputs_embeds`. To write the texts of codes, call `decode`.")
        refuse_unused(
            self, {"decoder_input_ids": decoder_input_ids, "encoder_outputs": encoder_outputs, "cache": cache}
        )
        lost = "the KL term" if self.config.is_variational else "the clean text, which its decoder reads"
        refuse_withheld_labels(self, labels, num_items_in_batch, lost)
        summary, hidden_states = self.summarize(
            input_ids, attention_mask, inputs_embeds=inputs_embeds, output_hidden_states=output_hidden_states, **kwargs
        )
        if labels is None and input_ids is None and self.config.inference == AMORTIZED:
            return AutoencoderOutput(codes=self.mode(self.bottleneck(summary).float()), hidden_states=hidden_states)
        if labels is None:
            labels, output_logits = self.labels_of(input_ids, attention_mask), True
            fields = {"codes": self.mode(self.infer(self.bottleneck(summary).float(), labels))}
        else:
            fields = self.objective(summary, labels, noise, num_items_in_batch)
        if wants_logits(self, output_logits, num_items_in_batch):
            states, packing = self._states(fields["codes"], labels)
            fields["logits"] = packing.unpack(self.lm_head(states, table))
        return TextAutoencoderOutput(**fields, hidden_states=hidden_states)

    def decode(self, codes: Tensor, **options: Any) -> Tensor:
        """Write the text of each code.

        Args:
            codes: `(batch, code_size)`.
            **options: Arguments of the stock `generate`, such as `num_beams` and `max_new_tokens`.

        Returns:
            The token ids, `(batch, length)`. Each row begins with the end token, which is also the decoder's start
                token.
        """
        positions = getattr(self.config.get_text_config(), "max_position_embeddings", 0)
        length = (getattr(self.config, "text_settings", None) or {}).get("block_size", _USUAL_LENGTH)
        usual: dict[str, Any] = dict.fromkeys(("decoder_start_token_id", "eos_token_id", "pad_token_id"), self.end_id)
        if not options.keys() & {"max_length", "max_new_tokens", "generation_config"}:
            usual["max_new_tokens"] = min(length, positions or length)
        encoded = BaseModelOutput(last_hidden_state=codes[:, None].to(self.device))
        usual["attention_mask"] = torch.ones(len(codes), 1, dtype=torch.long, device=self.device)
        return super().generate(encoder_outputs=encoded, **usual | {"use_cache": True} | options)

    def generate(self, input_ids: Tensor | None = None, attention_mask: Tensor | None = None, **options: Any) -> Any:
        """Encode texts, and write them again from their codes.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            **options: `inputs_embeds`, and arguments of the stock `generate`. `token_type_ids`, `word_ids` and `labels`
                are ignored.

        Returns:
            The token ids, `(batch, target_length)`, as `decode` returns them.
        """
        embedded = options.pop("inputs_embeds", None)
        options = {
            name: value for name, value in options.items() if name not in ("token_type_ids", "word_ids", "labels")
        }
        return self.decode(self.encode(input_ids, attention_mask, inputs_embeds=embedded), **options)
