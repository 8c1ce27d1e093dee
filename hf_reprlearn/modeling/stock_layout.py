"""Moving weights between one of our models and the stock model of the same function."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.initialization import no_init_weights

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.private_api import mark_initialized


def require_stock_shape(config: PreTrainedConfig, target: str, **values: Any) -> None:
    if unlike := [name for name, needed in values.items() if getattr(config, name, needed) != needed]:
        needs = " and ".join(f"{name}={values[name]!r}" for name in unlike)
        found = " and ".join(repr(getattr(config, name)) for name in unlike)
        raise UserError(f"{target} always has {needs}, so a model with {found} cannot become one.")


def renamed(weights: Mapping[str, Tensor], modules: Mapping[str, str]) -> dict[str, Tensor]:
    """Give the weights of the listed modules their new names, and leave out the rest."""
    split = {name: name.rpartition(".") for name in weights}
    return {f"{modules[module]}.{own}": weights[name] for name, (module, _, own) in split.items() if module in modules}


def built_with(build: Callable[[], PreTrainedModel], weights: Mapping[str, Tensor]) -> Any:
    """Build a model and fill all of it. `weights` may have more, such as a copy of a tied table."""
    with no_init_weights():
        model = build()
    model.tie_weights()
    model.load_state_dict({name: weights[name] for name in model.state_dict()})
    mark_initialized(model)
    return model.eval()
