"""Reading the `options.json` and the HDF5 weights that ELMo was published as."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub.errors import StrictDataclassError
from torch import Tensor

from hf_reprlearn.errors import UserError, needing_extra
from hf_reprlearn.models.elmo.configuration_elmo import ElmoConfig
from hf_reprlearn.models.elmo.modeling_elmo import ElmoModel
from hf_reprlearn.tokenization import WordTokenizer


def is_published(folder: Path) -> bool:
    """Whether a folder holds ELMo's files as AllenNLP published them."""
    has_files = any(folder.glob("*options.json")) or any(folder.glob("*.hdf5"))
    return has_files and not (folder / "config.json").exists()


def from_published(folder: Path) -> tuple[ElmoModel, WordTokenizer]:
    """Read AllenNLP's options and weights."""
    options, weights = (sorted(folder.glob(pattern)) for pattern in ("*options.json", "*weights*.hdf5"))
    if len(options) != 1 or len(weights) != 1:
        raise UserError(
            f"{folder} must be a folder with one *options.json and one *weights.hdf5, but has {len(options)} and "
            f"{len(weights)}."
        )
    shape, word_width = read_options(options[0])
    tokenizer = WordTokenizer.from_words(["<S>", "</S>"], characters=True)  # the encoder reads only characters
    tokenizer.init_kwargs["word_width"] = word_width
    return read_weights(weights[0], ElmoConfig.for_tokenizer(tokenizer, **shape)), tokenizer


def read_options(path: Path) -> tuple[dict[str, Any], int]:
    """Return the fields of an `ElmoConfig`, and the characters in a word."""
    try:
        options = json.loads(path.read_bytes())
        lstm, cnn = options["lstm"], options["char_cnn"]
        shape = {
            "char_embedding_size": cnn["embedding"]["dim"],
            "char_kernel_sizes": [width for width, _ in cnn["filters"]],
            "char_filter_counts": [count for _, count in cnn["filters"]],
            "char_activation": cnn["activation"],
            "num_highway_layers": cnn.get("n_highway", 0),
            "hidden_size": 2 * lstm["projection_dim"],
            "intermediate_size": lstm["dim"],
            "num_hidden_layers": lstm["n_layers"],
            "cell_clip": lstm.get("cell_clip"),
            "projection_clip": lstm.get("proj_clip"),
            "residual": bool(lstm.get("use_skip_connections")),
        }
        ElmoConfig(**shape)
        return shape, int(cnn["max_characters_per_token"])
    except (OSError, ValueError, KeyError, TypeError, StrictDataclassError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error.__cause__ or error)
        raise UserError(f"{path} is not the options file of an ELMo over characters: {reason}") from error


def read_weights(path: Path, config: ElmoConfig) -> ElmoModel:
    """Load the HDF5 weights. The file has no softmax, so the result is an encoder."""
    with needing_extra("elmo", "Reading ELMo's weights"):
        import h5py
    model = ElmoModel(config)
    try:
        with h5py.File(path, "r") as file:
            model.load_state_dict(_renamed(file, config))
    except (OSError, KeyError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:300]
        raise UserError(
            f"{path} is damaged, or is not the weights that its options file describes: {reason}"
        ) from error
    return model.eval()


def _renamed(file: Any, config: ElmoConfig) -> dict[str, Tensor]:
    """Return the file's weights as a state dict. TensorFlow's dense matrices are the transposes of torch's."""

    def read(name: str) -> Tensor:
        return torch.from_numpy(np.asarray(file[name], np.float32))

    characters = read("char_embed")  # our ids are one higher, and 0 is no word
    token = {"embedding.weight": torch.cat([torch.zeros_like(characters[:1]), characters])}
    for index in range(len(config.char_kernel_sizes)):
        token[f"filters.{index}.weight"] = read(f"CNN/W_cnn_{index}")[0].permute(2, 1, 0)
        token[f"filters.{index}.bias"] = read(f"CNN/b_cnn_{index}")
    for index in range(config.num_highway_layers):  # what the file calls "carry" weighs the transformed part
        group = f"CNN_high_{index}"
        token[f"highway.layers.{index}.weight"] = torch.cat(
            [read(f"{group}/W_transform").T, read(f"{group}/W_carry").T]
        )
        token[f"highway.layers.{index}.bias"] = torch.cat([read(f"{group}/b_transform"), read(f"{group}/b_carry") + 1])
    token |= {"projection.weight": read("CNN_proj/W_proj").T, "projection.bias": read("CNN_proj/b_proj")}

    weights = {f"token_layer.{name}": values for name, values in token.items()}
    for index in range(config.num_hidden_layers):
        cell = f"MultiRNNCell/Cell{index}/LSTMCell" if config.num_hidden_layers > 1 else "LSTMCell"
        gates, bias, projection = (
            torch.stack([read(f"RNN_{tower}/RNN/{cell}/{name}") for tower in (0, 1)]) for name in ("W_0", "B", "W_P_0")
        )
        of_input, of_state = gates.chunk(2, dim=1)
        layer = {"of_input": of_input, "of_state": of_state, "bias": bias[:, None], "projection": projection}
        weights |= {f"towers.layers.{index}.{name}": values for name, values in layer.items()}
    return weights
