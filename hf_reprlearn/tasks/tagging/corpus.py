"""A tagged corpus as a `Dataset` of `tokens`, `tags` and `document_id`, whatever its format and tag scheme."""

import json
import logging
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

from datasets import Dataset, Features, List, Value

from hf_reprlearn.data.arrow import storing, write_dataset
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.sentences import Sentence
from hf_reprlearn.tasks.tagging.raw_text import RAW, RAW_FEATURE
from hf_reprlearn.tasks.tagging.tagset import TagSet
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, Scheme, convert_tags, scheme_of

logger = logging.getLogger(__name__)

FEATURES = Features(tokens=List(Value("string")), tags=List(Value("string")), document_id=Value("int64"))
RAW_FEATURES = Features(FEATURES | {RAW: RAW_FEATURE})
TAG_SCHEMES = ("auto", "bio", "bioes", "keep")


def check_tag_scheme(tag_scheme: str) -> None:
    if tag_scheme not in TAG_SCHEMES:
        hint = suggestion(str(tag_scheme), TAG_SCHEMES)
        raise UserError(f"--tag_scheme {tag_scheme} is not one of {', '.join(TAG_SCHEMES)}.{hint}")


def build_corpus(sentences: Iterable[Sentence], source: str, tag_scheme: str, unit: str = "line") -> Dataset:
    """Check the tags, put them in one scheme, and number the documents from 0.

    The scheme and any document markers are known only at the end, so the sentences are kept in a file until then.
    """
    tag_set = TagSet(source, unit)
    features = FEATURES
    with storing(), tempfile.TemporaryFile("w+", encoding="ascii") as spool:
        document_id, document, marked = -1, object(), False
        for sentence in sentences:
            tag_set.add(sentence)
            document_id += sentence.document != document
            document, marked = sentence.document, marked or sentence.document is not None
            features = FEATURES if sentence.raw is None else RAW_FEATURES
            print(json.dumps([sentence.tokens, sentence.tags, document_id, sentence.raw]), file=spool)
        if not tag_set.counts:
            raise UserError(f"{source} is empty: it holds no tagged sentence. Check that it is the data you meant.")
        spellings = tag_set.spellings(tag_scheme)
        scheme = _target_scheme(set(spellings.values()), tag_scheme, tag_set)
        if scheme:
            tag_set.warn_of_unopened_spans()

        def rows() -> Iterator[dict[str, Any]]:
            rewritten = 0
            for index, (tokens, original, document_id, raw) in enumerate(map(json.loads, spool)):
                tags = [spellings[tag] for tag in original]
                tags = convert_tags(tags, scheme) if scheme else tags
                rewritten += sum(old != new for old, new in zip(original, tags, strict=True))
                yield {"tokens": tokens, "tags": tags, "document_id": document_id if marked else index, RAW: raw}
            if scheme and rewritten:
                logger.info(
                    "%s: rewrote %d of %d tags as %s.", source, rewritten, tag_set.counts.total(), scheme.upper()
                )

        spool.seek(0)
        return write_dataset(rows(), features)


def _target_scheme(tags: set[str], tag_scheme: str, tag_set: TagSet) -> Scheme | None:
    found = scheme_of(tags)
    if tag_scheme in ("auto", "keep"):
        return found if tag_scheme == "auto" else None
    if found is None and (classes := sorted(tags - {OUTSIDE, UNKNOWN_TAG})):
        raise UserError(
            f"{tag_set.source} has word classes such as {classes[0]!r}, not the {tag_scheme.upper()} span tags that "
            "--tag_scheme or the training data calls for. Check --label_column_name and --tag_scheme."
        )
    if (found, tag_scheme) == ("bio", "bioes") and UNKNOWN_TAG in tags:
        raise UserError(
            f"{tag_set.place(UNKNOWN_TAG)}: partly labelled BIO cannot become BIOES, because a span may or may not end "
            "before an unlabelled word. Pass --tag_scheme bio."
        )
    return "bio" if tag_scheme == "bio" else "bioes"
