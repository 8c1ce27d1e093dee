"""The arguments of `generate`."""

from typing import Any

from transformers import GenerationConfig

GENERATE_ARGUMENTS = frozenset(GenerationConfig().to_dict()).union(
    ("logits_processor", "stopping_criteria", "prefix_allowed_tokens_fn", "streamer")
)


def fastest_search(model: Any) -> dict[str, Any]:
    """Return the argument of `generate` that asks for a model's own search, if it has one."""
    return {"fast_search": True} if getattr(model, "has_fast_search", False) else {}
