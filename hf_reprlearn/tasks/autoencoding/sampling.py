"""New texts or vectors from an autoencoder."""

from collections.abc import Sequence
from typing import Any

import torch

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.autoencoding.pipeline import AutoencodingPipeline
from hf_reprlearn.tasks.loading import ModelSource
from hf_reprlearn.tasks.pipeline_loading import pipeline


def sample(
    model: ModelSource | AutoencodingPipeline,
    num_samples: int = 10,
    *,
    between: Sequence[Any] | None = None,
    seed: int | None = None,
    **options: Any,
) -> Any:
    """Generate texts or vectors with an autoencoder: from a VAE's prior, or between two inputs.

    Args:
        model: An autoencoder's folder or Hub id, the loaded model, or its pipeline.
        num_samples: The number of texts or vectors.
        between: Two inputs to interpolate between. Without them, codes are drawn from a VAE's prior.
        seed: Seeds torch's global generator, so that the draws can be repeated.
        **options: Arguments of `pipeline`, and for text options such as `do_sample`.

    Returns:
        A list of texts, or a `(num_samples, features)` array.

    Examples:
        >>> hf_reprlearn.sample("my-vae", num_samples=3, seed=0).shape  # a VAE of 5 features
        (3, 5)
    """
    if between is not None and (isinstance(between, str) or len(between) != 2):
        raise UserError("Interpolation takes two inputs: where it starts, and where it ends.")
    if isinstance(model, AutoencodingPipeline):
        run, search = model, options
    else:
        run, search = open_autoencoder(model, **options), {}
    if seed is not None:
        torch.manual_seed(seed % 2**63)
    if between is None:
        return run.sample(num_samples, **search)
    return run.interpolate(between[0], between[1], num_samples, **search)


def open_autoencoder(model: ModelSource, **options: Any) -> AutoencodingPipeline:
    """Build a model's pipeline, and refuse a model that is not an autoencoder."""
    if not isinstance(run := pipeline(model=model, **options), AutoencodingPipeline):
        raise UserError(f"This is a model for {run.task}, and no autoencoder. `reprlearn predict` runs it.")
    return run
