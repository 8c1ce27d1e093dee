"""Updating only the rows of a large table of words that a batch uses, with the result of AdamW on the whole table."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from hf_reprlearn.nn.embedding import WordEmbedding
from hf_reprlearn.ops.dense import is_plain_float

SMALLEST_TABLE = 2**19
"""The weights of a table below which a dense step costs no more."""
FIRST_STEP = 20
"""Adam's bias correction changes too fast before this step for `ops.row_adam` to be accurate."""

_MOMENTS = ("exp_avg", "exp_avg_sq")
_SAVED = ("idle_values", "idle_exp_avg", "idle_exp_avg_sq", "idle_factors")  # added to a table's state in a checkpoint


class _Table:
    """One table's rows as `ops.row_adam` keeps them. The module's own weights are brought up to date as they are read.

    Reading changes nothing here, so it does not matter to a run when it was evaluated or saved.
    """

    def __init__(self, module: WordEmbedding, optimizer: torch.optim.Optimizer, saved: list[Tensor]) -> None:
        from hf_reprlearn.ops import row_adam  # numba is slow to import.

        self.kernels, self.module, self.weights = row_adam, module, module.trained_weights
        self.state = optimizer.state[self.weights]
        self.group = next(group for group in optimizer.param_groups if self.weights in set(group["params"]))
        none_idle = torch.from_numpy(row_adam.NO_IDLE_STEPS)[:, None].repeat(1, len(self.weights))
        self.parts = saved or [self.weights.detach().clone(), *map(self.state.get, _MOMENTS), none_idle]
        self.state.update(zip(_MOMENTS, self.parts[1:3], strict=True))
        self.arrays = [part.numpy() for part in self.parts]
        self.is_up_to_date = True
        module.sparse, module.before_reading = True, self.catch_up

    def catch_up(self, ids: Tensor | None = None) -> None:
        if not self.is_up_to_date:
            count = len(self.weights)
            rows = torch.arange(count) if ids is None else ids.long().clamp(0, count - 1).unique()
            self.kernels.catch_up(rows.numpy(), *self.arrays, self.group["eps"], self.weights.detach().numpy())
            self.is_up_to_date = ids is None

    def step(self, gradient: Tensor) -> None:
        self.state["step"] += 1
        group, gradient = self.group, gradient.coalesce()
        settings = self.state["step"], group["lr"], *group["betas"], group["eps"], group["weight_decay"]
        rows = gradient.indices()[0].numpy(), gradient.values().contiguous().numpy()
        self.kernels.step(*rows, *self.arrays, tuple(map(float, settings)))
        self.is_up_to_date = False

    def moments(self) -> dict[str, Tensor]:
        """Return the moments that AdamW would have now."""
        _, first, second, idle = self.parts
        factors = idle[self.kernels.FIRST, :, None], idle[self.kernels.SECOND, :, None] ** 2
        return dict(zip(_MOMENTS, (first * factors[0], second * factors[1]), strict=True))

    def hand_back(self) -> None:
        """Leave the module and the optimizer as dense steps would have."""
        self.catch_up()
        self.state.update(self.moments())
        self.module.sparse, self.module.before_reading = False, None


class RowUpdates(TrainerCallback):
    """Takes large tables of words over from AdamW during a run on one CPU process, and hands them back at its end.

    A checkpoint has AdamW's usual state, so that any trainer can go on from it, and the idle rows for an exact resume.
    """

    def __init__(self) -> None:
        self.waiting: list[WordEmbedding] = []
        self.tables: dict[Tensor, _Table] = {}
        self.cleanup = ExitStack()

    @contextmanager
    def during_run(self, trainer: Trainer, is_allowed: bool) -> Iterator[None]:
        """Update the trainer's large tables by rows within this block.

        A run with a caller's own callback takes dense steps, since that may read or change any row at any time.
        """
        packages = {type(callback).__module__.partition(".")[0] for callback in trainer.callback_handler.callbacks}
        is_allowed &= packages <= {"transformers", "hf_reprlearn"}
        is_allowed &= trainer.args.world_size == 1 and not trainer.args.torch_compile
        is_allowed &= trainer.model_init is None  # which replaces the model, or between trials leaves none
        self.waiting = list(filter(_is_worthwhile, trainer.model.modules())) if is_allowed else []
        try:
            with self.cleanup:
                yield
        finally:
            while self.tables:
                self.tables.popitem()[1].hand_back()

    def on_train_begin(self, args: TrainingArguments, state: Any, control: Any, optimizer: Any, **kwargs: Any) -> None:
        self.optimizer = optimizer = getattr(optimizer, "optimizer", optimizer)  # inside accelerate's wrapper
        saved = {weights: [own.pop(key) for key in _SAVED if key in own] for weights, own in optimizer.state.items()}
        if type(optimizer) is not torch.optim.AdamW or any(
            g["amsgrad"] or g["maximize"] for g in optimizer.param_groups
        ):
            self.waiting = []
        if self.waiting:
            self.cleanup.callback(optimizer.register_step_pre_hook(self._step).remove)
            self.cleanup.callback(optimizer.register_state_dict_post_hook(self._add_to_checkpoint).remove)
        self._take_over(saved)

    def on_step_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kw: Any) -> None:
        self._take_over({})

    def _take_over(self, saved: dict[Tensor, list[Tensor]]) -> None:
        for module in list(self.waiting):
            if self.optimizer.state.get(weights := module.trained_weights, {}).get("step", 0) >= FIRST_STEP:
                self.waiting.remove(module)
                self.tables[weights] = _Table(module, self.optimizer, saved.get(weights, []))

    def _step(self, *_: Any) -> None:
        for weights in list(self.tables):
            if weights.grad is None:
                continue
            if weights.grad.is_sparse:
                self.tables[weights].step(weights.grad)
                weights.grad = None
            else:  # Something else reads the whole table, such as a tied softmax.
                self.tables.pop(weights).hand_back()

    def _add_to_checkpoint(self, optimizer: torch.optim.Optimizer, content: dict[str, Any]) -> None:
        for index, weights in enumerate(weights for group in optimizer.param_groups for weights in group["params"]):
            if table := self.tables.get(weights):
                content["state"][index] = table.state | table.moments() | dict(zip(_SAVED, table.parts, strict=True))


def _is_worthwhile(module: Any) -> bool:
    if type(module) is not WordEmbedding:
        return False
    weights = module.trained_weights
    return weights.numel() >= SMALLEST_TABLE and is_plain_float(weights) and weights.is_contiguous()


def clip_sparse_gradients(parameters: Iterable[nn.Parameter], max_norm: float) -> Tensor:
    """Do what `clip_grad_norm_` does, which takes no sparse gradient, and return the norm before clipping."""
    holders: list[Tensor] = []
    for weights in parameters:
        holders.append(weights)
        if weights.grad is not None and weights.grad.is_sparse:
            weights.grad = weights.grad.coalesce()
            holders[-1] = torch.empty_like(values := weights.grad.values())
            holders[-1].grad = values
    return nn.utils.clip_grad_norm_(holders, max_norm)
