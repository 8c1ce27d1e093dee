"""The rules by which the Hub accepts the metadata of a model card. It refuses a commit whose card breaks one."""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.options import as_list
from hf_reprlearn.text.iso639 import shortest_codes

LICENSES = (
    *("afl-3.0", "agpl-3.0", "apache-2.0", "apple-amlr", "apple-ascl", "artistic-2.0", "bigcode-openrail-m"),
    *("bigscience-bloom-rail-1.0", "bigscience-openrail-m", "bsd", "bsd-2-clause", "bsd-3-clause"),
    *("bsd-3-clause-clear", "bsl-1.0", "c-uda", "cc", "cc-by-2.0", "cc-by-2.5", "cc-by-3.0", "cc-by-4.0"),
    *("cc-by-nc-2.0", "cc-by-nc-3.0", "cc-by-nc-4.0", "cc-by-nc-nd-3.0", "cc-by-nc-nd-4.0", "cc-by-nc-sa-2.0"),
    *("cc-by-nc-sa-3.0", "cc-by-nc-sa-4.0", "cc-by-nd-4.0", "cc-by-sa-3.0", "cc-by-sa-4.0", "cc0-1.0"),
    *("cdla-permissive-1.0", "cdla-permissive-2.0", "cdla-sharing-1.0", "creativeml-openrail-m"),
    *("deepfloyd-if-license", "ecl-2.0", "epl-1.0", "epl-2.0", "etalab-2.0", "eupl-1.1", "eupl-1.2"),
    *("fair-noncommercial-research-license", "gemma", "gfdl", "gpl", "gpl-2.0", "gpl-3.0", "grok2-community"),
    *("h-research", "intel-research", "isc", "lgpl", "lgpl-2.1", "lgpl-3.0", "lgpl-lr", "llama2", "llama3"),
    *("llama3.1", "llama3.2", "llama3.3", "llama4", "lppl-1.3c", "mit", "mpl-2.0", "ms-pl", "ncsa", "odbl", "odc-by"),
    *("ofl-1.1", "openmdw-1.0", "openmdw-1.1", "openrail", "openrail++", "osl-3.0", "other", "pddl", "postgresql"),
    *("unknown", "unlicense", "wtfpl", "zlib"),
)
_HUB_ID = re.compile(r"(?:[\w-]+/)?[\w.-]+", re.ASCII)
_SCRIPT_OR_REGION = re.compile(r"([-_]([a-z]{4}|[a-z]{2}|\d{3}))+$")


def known_license(name: str) -> str | None:
    """Return the Hub's spelling of a licence, such as "apache-2.0" for "Apache 2.0", if the Hub lists it."""
    spelling = "-".join(name.lower().split())
    return spelling if spelling in LICENSES else None


def require_license(name: str) -> str:
    """Return the Hub's spelling of the value of `--license`, or raise."""
    if (known := known_license(name)) is None:
        raise UserError(
            f"--license {name!r} is not on the Hub's list. Give one such as apache-2.0, mit or cc-by-4.0, or other."
            f"{suggestion(name, LICENSES)}"
        )
    return known


@cache
def _languages() -> dict[str, str]:
    """Map every language code that the Hub accepts to the shortest code of that language."""
    return shortest_codes() | {name: name for name in ("code", "multilingual")}


def known_language(name: str) -> str | None:
    """Return the ISO 639 code in a language tag, such as "en" for "eng_Latn" or "en-GB", if it has one."""
    return _languages().get(_SCRIPT_OR_REGION.sub("", name.lower()))


def require_language(name: str) -> str:
    """Return the ISO 639 code for the value of `--language`, or raise."""
    if (known := known_language(name)) is None:
        raise UserError(
            f"--language {name!r} is not an ISO 639 code. Give one of two or three letters, such as de or yue, or "
            "multilingual."
        )
    return known


def languages_among(names: str | list[str] | None) -> str | list[str] | None:
    """Return the languages that the names of a corpus's files or columns clearly stand for.

    Most short words are the code of some language, "src" and "tgt" included. So three letters count only with a
    script or a region, or if the language has a code of two letters too.
    """
    found = [
        code
        for name in as_list(names)
        if (code := known_language(name)) and (len(code) == 2 or _SCRIPT_OR_REGION.search(name.lower()))
    ]
    return (found[0] if isinstance(names, str) else list(dict.fromkeys(found))) if found else None


def is_hub_id(name: object) -> bool:
    """Whether a name has the form of a model's or a data set's id."""
    return isinstance(name, str) and bool(_HUB_ID.fullmatch(name)) and not name.startswith(".")


def as_dataset_type(name: str) -> str:
    """Spell any name as a `dataset.type` without an owner. Names in other scripts are kept apart by a checksum."""
    plain = re.sub(r"[^\w.]+", "-", name, flags=re.ASCII).strip("-")
    return plain if name.isascii() else f"{plain}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"


def faults(metadata: Mapping[str, Any]) -> Iterator[str]:
    """Describe each value for which the Hub would refuse a card."""
    for name in as_list(metadata.get("license")):
        if name not in LICENSES:
            yield f"the license {name!r} is not on the Hub's list, which is in lower case and includes other"
    if (name := metadata.get("license_name")) is not None and not re.fullmatch(r"[a-z0-9.-]+", str(name)):
        yield f"the license_name {name!r} may have only small letters, digits, dots and hyphens"
    for name in as_list(metadata.get("language")):
        if not isinstance(name, str) or name not in _languages():
            yield f"the language {name!r} is not an ISO 639 code, such as de or yue"
    for key in ("base_model", "datasets"):
        yield from (f"{name!r} in {key} is not a Hub id" for name in as_list(metadata.get(key)) if not is_hub_id(name))
    if metadata.get("base_model_relation") not in (None, "adapter", "finetune", "merge", "quantized"):
        yield "base_model_relation must be adapter, finetune, merge or quantized"
    yield from (f"the tag {name!r} is not text" for name in as_list(metadata.get("tags")) if not isinstance(name, str))
    try:
        for model in metadata.get("model-index") or ():
            for result in model["results"]:
                yield from _faults_of_result(result)
    except (KeyError, TypeError, AttributeError):
        yield "each result of model-index needs task.type, dataset.type, dataset.name, and metrics with type and value"


def _faults_of_result(result: Mapping[str, Any]) -> Iterator[str]:
    dataset = result["dataset"]
    if not _HUB_ID.fullmatch(str(dataset["type"])):
        yield f"the dataset.type {dataset['type']!r} in model-index does not have the form of a Hub id"
    texts = {"task.type": result["task"]["type"], "dataset.name": dataset["name"]}
    texts |= {f"dataset.{key}": dataset[key] for key in ("type", "config", "split", "revision") if key in dataset}
    yield from (f"{key} in model-index is not text" for key, value in texts.items() if not isinstance(value, str))
    for name, value in ((metric["type"], metric["value"]) for metric in result["metrics"]):
        if value is None or (isinstance(value, float) and not math.isfinite(value)):
            yield f"the metric {name} in model-index has no value"
