"""`reprlearn predict`."""

import argparse
import json
import logging
import os
import queue
import threading
from collections.abc import Iterable, Iterator, Sequence

from hf_reprlearn.data.files import STDIN, read_lines
from hf_reprlearn.errors import UserError
from hf_reprlearn.pipelines import pipeline

logger = logging.getLogger(__name__)

_LINES_AT_ONCE = 2000
_LONG_LINE = 10_000


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="reprlearn predict",
        description="Print one line of JSON for each text, in order. With no TEXT and no file, read standard input.",
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("model", metavar="MODEL", help="a folder or a Hub id, ours or stock")
    parser.add_argument("texts", metavar="TEXT", nargs="*", default=[])
    parser.add_argument("--input_file", help="a file with one text a line, plain or gzipped")
    parser.add_argument("--encoding", help="the input's encoding, if it is not UTF-8")
    parser.add_argument("--aggregation_strategy", help="'none' gives every word's tag instead of spans")
    parser.add_argument("--ignore_labels", nargs="*", metavar="LABEL", help="labels to leave out (default: O)")
    parser.add_argument("--is_split_into_words", action="store_true", help="split words only at spaces")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: the best there is)")
    parser.add_argument("--model_revision", dest="revision", help="the branch, tag or commit of a model on the Hub")
    parser.add_argument("--trust_remote_code", action="store_true", help="run code that comes with the model")
    options = vars(parser.parse_intermixed_args(argv))
    texts, path, encoding = options.pop("texts"), options.pop("input_file", None), options.pop("encoding", None)
    if texts and path is not None:
        raise UserError("Texts and --input_file are both given. Leave one out.")

    if len(texts) == 1 and os.path.isfile(texts[0]):  # noqa: PTH113 - `Path` raises for a long text
        logger.warning("%s is taken as the text itself. To read that file, use --input_file.", texts[0])
    model = pipeline(**options)
    lines = (line for _, line in read_lines(STDIN if path is None else path, encoding))
    for group in [texts] if texts else _as_they_come(lines):
        for prediction in model(iter(group)):
            print(json.dumps(prediction))
        print(end="", flush=True)


def _as_they_come(lines: Iterable[str]) -> Iterator[list[str]]:
    """Group the lines that are waiting: many from a file, and each at once from a program that awaits the answer."""
    waiting: queue.Queue[str | Exception | None] = queue.Queue(_LINES_AT_ONCE)

    def read() -> None:
        try:
            for line in lines:
                waiting.put(line)
                if len(line) > _LONG_LINE:  # or the queue could hold gigabytes
                    waiting.join()
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        items = [waiting.get(), *(waiting.get() for _ in range(waiting.qsize()))]
        for _ in items:
            waiting.task_done()
        yield [item for item in items if isinstance(item, str)]
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return
