"""The config of BiDAF."""

from collections.abc import Collection

from huggingface_hub.dataclasses import strict

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.contextual import ContextualConfig
from hf_reprlearn.modeling.heads import TEXT_HEAD_KEYS
from hf_reprlearn.nn.recurrent import check_shape

SAN_KEYS = ("num_answer_steps", "answer_step_dropout")


@strict
class BidafConfig(ContextualConfig):
    """The shape of BiDAF, beside the fields of `ContextualConfig`. The defaults are the paper's.

    Args:
        hidden_size: The width of each BiLSTM's output, the paper's 2d.
        num_highway_layers: The layers that mix a word's vector with that of its spelling.
        num_modeling_layers: The BiLSTM layers above the attention.
        exact_match_feature: Whether a word is told if the other text has it too (Chen et al. 2017, "DrQA").
        self_attention: Whether the passage attends to itself after the modelling layers (Clark & Gardner 2018).
        dropout: Dropout on the input and the output of the BiLSTMs.
        head: "span" for the paper's pointers, or "san" for the multi-step answer module of Liu et al. 2018.
        num_answer_steps: The predictions that "san" averages.
        answer_step_dropout: The chance that training leaves one of them out of the average.
    """

    model_type = "reprlearn-bidaf"
    is_contextual = False  # its vectors depend on a question too
    not_in_recipes = ContextualConfig.not_in_recipes | TEXT_HEAD_KEYS
    minimums = ContextualConfig.minimums | {"hidden_size": 2, "num_highway_layers": 0, "num_modeling_layers": 1}
    minimums |= {"num_answer_steps": 2}  # one would leave weights without a gradient, which DDP refuses

    char_kernel_sizes: list[int] | tuple[int, ...] = (5,)
    char_embedding_size: int = 8
    word_dropout: float | int = 0.0
    hidden_size: int = 200
    num_highway_layers: int = 2
    num_modeling_layers: int = 2
    exact_match_feature: bool = False
    self_attention: bool = False
    dropout: float | int = 0.2
    num_answer_steps: int = 5
    answer_step_dropout: float | int = 0.4

    def validate_shape(self) -> None:
        check_shape("lstm", self.hidden_size, bidirectional=True)

    def unread_fields(self) -> set[str]:
        return super().unread_fields() | (set() if self.head == "san" else set(SAN_KEYS))

    def check_flags(self, flags: Collection[str]) -> None:
        super().check_flags(flags)
        for key in (key for key in SAN_KEYS if key in flags and self.head != "san"):
            raise UserError(f"--{key} is for the head san. Add --head san, or leave it out.")
