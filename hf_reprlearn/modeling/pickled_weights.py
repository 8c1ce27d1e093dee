"""The advice for a model whose weights are only in `pytorch_model.bin`, a pickle, which is never opened here."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hf_reprlearn.errors import UserError

# It needs no model class, so it keeps every weight. The copies part tied weights, which safetensors would refuse.
_CONVERT = (
    'python -c "import sys, torch, safetensors.torch as s; s.save_file({k: v.contiguous().clone() for f in '
    "sys.argv[2:] for k, v in torch.load(f, 'cpu', weights_only=True).items()}, sys.argv[1])\""
)
_NOT_ON_THE_HUB = re.compile(r"cannot be loaded with `safetensors`|safetensors conversion")  # transformers' words


@contextmanager
def explaining_pickled_weights(source: object, subfolder: str = "") -> Iterator[None]:
    """Say how to convert a folder or a Hub repo, if a load with `use_safetensors=True` finds no such weights in it."""
    try:
        yield
    except OSError as error:
        folder = Path(str(source), subfolder)
        if folder.is_dir():
            files = next((name for name in ("pytorch_model.bin", "pytorch_model-*.bin") if any(folder.glob(name))), "")
            if not files or "model.safetensors" not in str(error) or any(folder.glob("model*.safetensors")):
                raise
            raise UserError(
                f"{source} has its weights only as {files}, and pickled weights are never read. If you trust it, "
                f"convert it once: {_command(folder, files)}"
            ) from error
        if not _NOT_ON_THE_HUB.search(str(error)):
            raise
        copy = Path(Path(str(source)).name)
        raise UserError(
            f"{source} has no weights in safetensors, and pickled weights are never read. If you trust it, convert a "
            f"copy, and name that folder: {shlex.join(['hf', 'download', str(source), '--local-dir', str(copy)])} && "
            f"{_command(copy / subfolder, 'pytorch_model*.bin')}"
        ) from error


def _command(folder: Path, files: str) -> str:
    place = shlex.quote(str(folder))
    return f"{_CONVERT} {place}/model.safetensors {place}/{files}"
