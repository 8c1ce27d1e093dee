"""Sentences with their predicates and roles, as a `Dataset` of `tokens`, `predicates`, `roles` and `document_id`.

`predicates` are numbers of words from 0, in order, and `roles` has a list of BIO tags for each. A predicate's own V is
no role, and becomes O. A role that is marked on a head word is a span of that one word.
"""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

from datasets import Dataset, Features, List, Value

from hf_reprlearn.data.annotated import checked_words
from hf_reprlearn.data.arrow import write_dataset
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.blocks import BEGIN_DOCUMENT
from hf_reprlearn.formats.table import Table
from hf_reprlearn.text.messages import listed
from hf_reprlearn.text.schemes import OUTSIDE, Span, spans_from_tags, split_tag, tags_from_spans

logger = logging.getLogger(__name__)

FEATURES = Features(
    tokens=List(Value("string")),
    predicates=List(Value("int32")),
    roles=List(List(Value("string"))),
    document_id=Value("int64"),
)
VERB = "V"

_NOTHING = ("_", "-", "", OUTSIDE)
_BRACKETS = re.compile(r"(?:\(([^()*]+))?\*(\))?")
_ROLE_LIKE = re.compile(r"\(?([BIES]-)?(V|([RC]-)?A(RG)?[0-5M](-[\w-]+)?)(\*\)?)?", re.IGNORECASE)
_SENSE, _WORD_IN_2012, _FIRST_ROLE_IN_2012 = 10, 3, 11


class Proposition(NamedTuple):
    predicate: int
    spans: list[Span]


class _Sentence(NamedTuple):
    tokens: list[str]
    propositions: list[Proposition]
    document: object = None


def read_propositions(tables: Iterable[Table], source: str) -> Dataset:
    """Read CoNLL-U with roles, CoNLL-2012, columns of BIO tags, "|||" lines, or records with lists."""
    sentences = (sentence for table in tables for sentence in _of_table(table))
    total = 0

    def rows() -> Iterator[dict[str, Any]]:
        nonlocal total
        number, last = -1, None
        for tokens, propositions, document in sentences:
            if document is None or document != last:
                number += 1
            last = document
            ordered = sorted(dict(propositions).items())
            roles = [[span for span in spans if span.type != VERB] for _, spans in ordered]
            total += sum(map(len, roles))
            yield {
                "tokens": tokens,
                "predicates": [predicate for predicate, _ in ordered],
                "roles": [tags_from_spans(spans, len(tokens), "bio") for spans in roles],
                "document_id": number,
            }

    dataset = write_dataset(rows(), FEATURES)
    if not total:
        raise UserError(
            f"{source} has no predicate with a role. Check that it is the data you meant. In columns, the word comes "
            "first, and then a column of roles for each predicate."
        )
    return dataset


def _of_table(table: Table) -> Iterator[_Sentence]:
    if table.format != "blocks":
        if "tokens" not in table.columns:
            raise UserError(f"{table.source} has no 'tokens', only {listed(table.columns)}. Give the words that name.")
        return _merged(_each(_of_record, table, table.records()))
    if table.layout == "lines":
        return _merged(_each(_of_line, table, ((row.number, row.cells["rows"][0]) for row in table)))
    return _of_conllu(table) if table.layout == "conllu" else _of_columns(table)


def _each(read: Callable[[str, Any], _Sentence], table: Table, rows: Iterable[tuple[int, Any]]) -> Iterator[_Sentence]:
    for number, row in rows:
        with one_row:
            yield read(table.place(number), row)


def _of_conllu(table: Table) -> Iterator[_Sentence]:
    """Universal Propositions: the eleventh column has each predicate's sense, and then each has a column of roles."""
    document, skipped = None, 0
    for block in table:
        place, comments, rows = table.place(block.number), block.cells["comments"], block.cells["rows"]
        document = place if any(re.match(r"#\s*newdoc\b", line) for line in comments) else document
        rows = [row for row in rows if not re.fullmatch(r"[0-9]+[-.][0-9]+", row[0])]
        with one_row:
            is_numbered = all(row[0] == str(number) for number, row in enumerate(rows, 1))
            if not is_numbered or min(map(len, rows), default=0) < _SENSE:
                raise UserError(
                    f"{place}: this sentence is not CoNLL-U. Number its words from 1, in ten columns or more."
                )
            if max(map(len, rows)) == _SENSE:
                skipped += 1
            else:
                words = checked_words([row[1] for row in rows], place, "tokens")
                yield _Sentence(words, _propositions_by_sense(rows, place), document)
    if skipped:
        logger.info("%s: passed over %d sentences that have no column for predicates.", table.source, skipped)


def _propositions_by_sense(rows: list[list[str]], place: str) -> list[Proposition]:
    predicates = [at for at, row in enumerate(rows) if row[_SENSE:] and row[_SENSE] not in _NOTHING]
    columns = _columns([row[_SENSE + 1 :] for row in rows], place)
    if len(columns) != len(predicates) and (predicates or any(set(each) - {*_NOTHING} for each in columns)):
        raise UserError(
            f"{place}: this sentence has {len(predicates)} predicates, but {len(columns)} columns of roles."
        )
    return [Proposition(at, _spans(cells, place)) for at, cells in zip(predicates, columns, strict=False)]


def _of_columns(table: Table) -> Iterator[_Sentence]:
    """Read the words, and a column of roles for each predicate, which is marked V. Other columns are ignored."""
    document, title, has_words_first = None, None, table.layout == "conll-2012"
    for index, block in enumerate(table):
        place, comments, rows = table.place(block.number), block.cells["comments"], block.cells["rows"]
        document = place if any(map(BEGIN_DOCUMENT.match, comments)) else document
        sentence = None
        with one_row:
            words, roles = _words_and_roles(_columns(rows, place), table.layout == "conll-2012", place)
            sentence = _Sentence(words, [_with_marked_predicate(cells, place) for cells in roles], document)
        if sentence is None:
            continue
        if roles and len(words) > 2 and not has_words_first:
            _refuse_other_first_column(sentence, place)
            has_words_first = True
        if not index and not roles and len(rows) <= 2 and not {*_NOTHING, "*"}.intersection(chain(*rows)):
            title = place
        if title and roles:
            raise UserError(
                f"{title} looks like a title. Start it with '# ', or if it is a sentence, add a column of O."
            )
        yield sentence


def _words_and_roles(
    columns: list[tuple[str, ...]], is_2012: bool, place: str
) -> tuple[list[str], list[tuple[str, ...]]]:
    if not is_2012:
        return checked_words(list(columns[0]), place, "tokens"), list(filter(_has_roles, columns[1:]))
    if len(columns) <= _FIRST_ROLE_IN_2012:
        raise UserError(f"{place} has {len(columns)} columns, where CoNLL-2012 has 12 or more.")
    return checked_words(list(columns[_WORD_IN_2012]), place, "tokens"), columns[_FIRST_ROLE_IN_2012:-1]


def _refuse_other_first_column(sentence: _Sentence, place: str) -> None:
    words, predicates = sentence.tokens, dict(sentence.propositions)
    if all(map(str.isdigit, words)):
        raise UserError(f"{place}: the first column holds numbers. Put the words first, or use CoNLL-U.")
    if len(set(words)) == 1:
        raise UserError(
            f"{place}: the first column is {words[0]!r:.60} throughout, as a document's name is. Put the words first, "
            "or for CoNLL-2012 start the file with a line '#begin document'."
        )
    if {word for at, word in enumerate(words) if at not in predicates} == {"-"}:
        raise UserError(
            f"{place}: the first column has only the predicates, as in the props files of CoNLL-2005. Paste the words "
            "before it."
        )


def _has_roles(cells: Sequence[str]) -> bool:
    """Say whether a column holds roles. A bare V may be a part of speech, and "am" a lemma, so those do not count."""
    return any(cell.upper() not in (VERB, "AM") and _ROLE_LIKE.fullmatch(cell) for cell in cells)


def _of_line(place: str, cells: list[str]) -> _Sentence:
    """The lines of He et al. 2017: the predicate's number from 0, the words, "|||", and the tags."""
    bars = cells.index("|||") if "|||" in cells else len(cells)
    number, *words = cells[:bars] or [""]
    if not re.fullmatch("[0-9]{1,9}", number):
        raise UserError(f"{place} does not begin with the number of its predicate.")
    return _of_record(place, {"tokens": words, "predicates": [int(number)], "roles": [cells[bars + 1 :]]})


def _of_record(place: str, record: Any) -> _Sentence:
    """Read a record with the columns of `FEATURES`, or with `tokens` and the `tags` of one predicate."""
    tokens, roles = checked_words(record.get("tokens"), place, "tokens"), record.get("roles", [record.get("tags")])
    if not isinstance(roles, list) or not all(isinstance(tags, list) and len(tags) == len(tokens) for tags in roles):
        raise UserError(
            f"{place} needs a tag for each of its {len(tokens)} words, in `tags` or in each list of `roles`."
        )
    roles = [list(map(str, tags)) for tags in roles]
    document = None if record.get("document_id") == "" else record.get("document_id")
    if (predicates := record.get("predicates")) is None:
        return _Sentence(tokens, [_with_marked_predicate(tags, place) for tags in roles], document)
    fits = isinstance(predicates, list) and all(type(at) is int and 0 <= at < len(tokens) for at in predicates)
    if not fits or len(set(predicates)) != len(roles) or len(predicates) != len(roles):
        raise UserError(f"{place}: `predicates` must have a different word's number, from 0, for each list of roles.")
    propositions = [Proposition(at, _spans(tags, place)) for at, tags in zip(predicates, roles, strict=True)]
    for at, spans in propositions:
        if (verbs := [span for span in spans if span.type == VERB]) and not any(a <= at < b for a, b, _ in verbs):
            raise UserError(f"{place}: the predicate is word {at}, but V is on word {verbs[0].start}. Count from 0.")
    return _Sentence(tokens, propositions, document)


def _merged(sentences: Iterable[_Sentence]) -> Iterator[_Sentence]:
    """Merge consecutive records that have the same words and different predicates."""
    for tokens, alike in groupby(sentences, lambda sentence: sentence.tokens):
        if not tokens:
            continue
        first, *others = alike
        for other in others:
            if not other.propositions or dict(first.propositions).keys() & dict(other.propositions).keys():
                yield first
                first = other
            else:
                first.propositions.extend(other.propositions)
        yield first


def _columns(rows: list[list[str]], place: str) -> list[tuple[str, ...]]:
    if len(widths := {len(row) for row in rows}) > 1:
        raise UserError(
            f"{place}: the rows of this sentence differ in length by {max(widths) - min(widths)} column(s). Fill every "
            "cell, and start a title or a comment with '# '."
        )
    return list(zip(*rows, strict=True))


def _with_marked_predicate(cells: Sequence[str], place: str) -> Proposition:
    spans = _spans(cells, place)
    if (verb := next((span for span in spans if span.type == VERB), None)) is None:
        raise UserError(f"{place}: a column of roles does not mark its predicate. Tag that word B-V.")
    return Proposition(verb.start, spans)


def _spans(cells: Sequence[str], place: str) -> list[Span]:
    """Read a column of roles: BIO tags, brackets such as "(ARG0*" and "*)", or roles on head words."""
    cells = [cell.upper() for cell in cells]
    if any("*" in cell for cell in cells):
        return _bracketed(cells, place)
    is_tag = [bool(split_tag(cell)[1]) for cell in cells if cell not in _NOTHING]
    if all(is_tag):
        return spans_from_tags(cells)
    if any(is_tag) or any(re.search(r"[|:()\s]|^[0-9]+$", cell) for cell in cells):
        odd = next(cell for cell in cells if cell not in _NOTHING and not split_tag(cell)[1])
        raise UserError(f"{place}: a column has {odd!r:.60}. Write all its roles as B-ARG0, as (ARG0*), or as ARG0.")
    return [Span(at, at + 1, cell) for at, cell in enumerate(cells) if cell not in _NOTHING]


def _bracketed(cells: Sequence[str], place: str) -> list[Span]:
    spans, start, role = [], 0, None
    for at, cell in enumerate(cells):
        match = _BRACKETS.fullmatch(cell)
        if not match or (match[1] and role) or (match[2] and not (role or match[1])):
            raise UserError(f"{place}: word {at + 1} has {cell!r:.60}. Roles open and close in turn, and do not nest.")
        start, role = (at, match[1]) if match[1] else (start, role)
        if match[2]:
            spans.append(Span(start, at + 1, str(role)))
            role = None
    if role:
        raise UserError(f"{place}: the role {role!r:.60} is never closed. End it with '*)'.")
    return spans
