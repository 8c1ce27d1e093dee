"""Keeping Hub credentials out of saved files.

transformers keeps every keyword that it does not know as a setting of the config or the tokenizer, and saves it.
"""

from collections.abc import Collection, MutableMapping
from typing import Any

from hf_reprlearn.errors import UserError

_OTHER_NAMES_OF_TOKEN = ("use_auth_token", "auth_token", "access_token", "hf_token", "hub_token")
_CREDENTIALS = {"token": str, "proxies": dict} | dict.fromkeys(_OTHER_NAMES_OF_TOKEN, str)


def remove_credentials(settings: MutableMapping[str, Any]) -> None:
    """Delete, in place, any access token or proxy address from settings and from the settings nested in them.

    The value's type counts as well as its key, so `label2id` may have a class that is called "token".

    Args:
        settings: A config's dictionary or `vars`, or a tokenizer's `init_kwargs`.
    """
    for key, value in list(settings.items()):
        if key in _CREDENTIALS and isinstance(value, _CREDENTIALS[key]):
            del settings[key]
        elif isinstance(value, dict):
            remove_credentials(value)
        elif isinstance(value, list):
            for item in (item for item in value if isinstance(item, dict)):
                remove_credentials(item)
        elif hasattr(value, "model_type"):  # a config inside a config
            remove_credentials(vars(value))


def refuse_misnamed_token(keywords: Collection[str]) -> None:
    """Refuse an access token under any name but `token`. A tokenizer would add it to its vocabulary."""
    for name in _OTHER_NAMES_OF_TOKEN:
        if name in keywords:
            raise UserError(f"`{name}` is not an argument here. Pass a Hub access token as `token`.")
