"""`DataParallel` on one device. Torch's own code replicates, scatters and gathers, and only the copying is replaced."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from unittest import mock

import torch

REPLICAS = 2
_replication = import_module("torch.nn.parallel.replicate")
_scattering = import_module("torch.nn.parallel.scatter_gather")


def _broadcast(tensors, devices, detach=False):
    return [[(each.detach() if detach else each).clone() for each in tensors] for _ in devices]


def _scatter(devices, sizes, dim, tensor):
    return tensor.chunk(len(devices), dim)


def _gather(device, dim, *tensors):
    return torch.cat([each.view(1) if each.ndim == 0 else each for each in tensors], dim)


class OneDeviceParallel(torch.nn.DataParallel):
    def __init__(self, module):
        torch.nn.Module.__init__(self)
        self.module, self.dim, self.device_ids, self.output_device = module, 0, list(range(REPLICAS)), 0
        self.src_device_obj = next(module.parameters()).device

    def forward(self, *args, **kwargs):
        with (
            mock.patch.object(_replication, "_broadcast_coalesced_reshape", _broadcast),
            mock.patch.object(_scattering.Scatter, "apply", _scatter),
            mock.patch.object(_scattering.Gather, "apply", _gather),
        ):
            return super().forward(*args, **kwargs)

    def parallel_apply(self, replicas, inputs, kwargs):
        wants_gradients = torch.is_grad_enabled()

        def run(replica, args, keywords):
            with torch.set_grad_enabled(wants_gradients):
                return replica(*args, **keywords)

        with ThreadPoolExecutor(len(replicas)) as threads:
            return list(threads.map(run, replicas, inputs, kwargs))
