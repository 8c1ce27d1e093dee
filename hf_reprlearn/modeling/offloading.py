"""Keeping a CRF usable under a `device_map` that offloads it."""

from accelerate.hooks import remove_hook_from_module
from accelerate.utils import align_module_device, has_offloaded_params
from torch import nn

from hf_reprlearn.nn.crf import CRF


def keep_crfs_loaded(model: nn.Module) -> None:
    """Load a CRF's few weights for good. accelerate fetches offloaded weights for `forward`, but not for decoding."""
    for module in model.modules():
        if isinstance(module, CRF) and has_offloaded_params(module):
            with align_module_device(module):
                weights = {name: values.clone() for name, values in module.state_dict().items()}
            remove_hook_from_module(module)
            module.load_state_dict(weights, assign=True)
