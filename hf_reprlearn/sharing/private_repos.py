"""The stock `push_to_hub` of our models, configs, tokenizers and pipelines, with a private repo as its default."""

import os
from typing import Any

from huggingface_hub import HfApi

from hf_reprlearn.errors import UserError


class PrivateByDefault:
    """Goes before a transformers base class. Only `private=False` makes a public repo or gives one a vocabulary."""

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        """Upload to the Hub as transformers does, but create a new repo as private.

        Args:
            repo_id: "owner/name", or a name under your own account.
            **kwargs: The arguments of the stock `push_to_hub`. `private=False` creates a public repo, and is also
                needed to upload a tokenizer to a repo that is public already.

        Returns:
            What the stock method returns: the commit's information.
        """
        return super().push_to_hub(repo_id, **self._hub_options(repo_id, kwargs))  # type: ignore[misc]

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        """Save as transformers does. With `push_to_hub=True`, a new repo is private unless `private=False`."""
        if kwargs.get("push_to_hub"):
            repo_id = kwargs.get("repo_id") or os.fspath(save_directory).rpartition(os.path.sep)[2]
            kwargs = self._hub_options(repo_id, kwargs)
        return super().save_pretrained(save_directory, *args, **kwargs)  # type: ignore[misc]

    def _hub_options(self, repo_id: str, options: dict[str, Any]) -> dict[str, Any]:
        """Return the options with `private` settled, having refused a public repo that was not meant."""
        if (private := options.get("private")) is False:
            return options
        has_vocabulary = hasattr(self, "get_vocab") or getattr(self, "tokenizer", None) is not None
        if private or has_vocabulary:
            api = HfApi(token=options.get("token"))
            repo_id = api.create_repo(repo_id, private=True, exist_ok=True).repo_id
            if not api.model_info(repo_id).private:
                reason = "private=True is given" if private else "a vocabulary may list words of your own text"
                raise UserError(
                    f"{repo_id} is public, and {reason}, so nothing was uploaded. Pass private=False to publish it all "
                    "the same, or name a new repo, which will be private."
                )
        return options | {"private": True}
