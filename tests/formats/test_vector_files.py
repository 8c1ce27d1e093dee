import gzip
import io
import pickle
import random
import re
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors import text as vector_text
from hf_reprlearn.formats.vectors.files import read_vectors, write_vectors
from tests.formats.vector_samples import BUCKETS, VECTORS, WORDS, assert_holds, binary, fasttext, glove, text

FORMATS = {"glove": glove, "word2vec-text": text, "word2vec-binary": binary, "fasttext-bin": fasttext}
each_format = pytest.mark.parametrize("build", FORMATS.values(), ids=FORMATS)
each_text_format = pytest.mark.parametrize("build", [glove, text])


@pytest.fixture
def read(tmp_path):
    def read(content, name="vectors", **options):
        (tmp_path / name).write_bytes(content)
        return read_vectors(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("name", ["a.txt", "a.bin", "a.gz"])
def test_the_format_is_told_by_content(read, caplog, kind, name):
    content = FORMATS[kind]()
    file = read(gzip.compress(content) if name == "a.gz" else content, name)
    assert_holds(file)
    assert file.format == kind
    assert file.vectors.flags.writeable
    assert (file.ngrams is not None) == (kind == "fasttext-bin")
    assert not caplog.text


@pytest.mark.parametrize("end", [b"", b"\n"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (2, 2), (3, 70_000), (1000, 300)])
def test_binary_of_any_shape(read, shape, end):
    words, rng = [f"w{row}" for row in range(shape[0])], np.random.default_rng(0)
    vectors = rng.normal(size=shape).astype(np.float32)
    assert_holds(read(binary(words, vectors, end=end)), words, vectors)


@each_text_format
@pytest.mark.parametrize(
    "change",
    [
        lambda content: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"),
        lambda content: content.replace(b" ", b"\t"),
        lambda content: content.replace(b" ", b"  ").replace(b"\n", b" \n\n"),
        lambda content: content.replace(b"\n", b"\n "),
        lambda content: content.replace(b" 0.", b" +."),
        bytes.rstrip,
    ],
    ids=["windows", "tabs", "gaps", "indented", "signs", "no last line break"],
)
def test_text_as_editors_save_it(read, caplog, build, change):
    assert_holds(read(change(build())))
    assert not caplog.text


@each_text_format
@pytest.mark.parametrize("word", [". . .", "at name@example.com", "7 up", "3.5 inch", "\x85", "\u2028", "\xa0", "nan"])
@pytest.mark.parametrize("row", [0, 5])
def test_numbers_are_taken_from_the_right(read, build, word, row):
    words = [*WORDS[:row], word, *WORDS[row + 1 :]]
    assert_holds(read(build(words)), words)


@each_text_format
def test_a_word_that_ends_in_a_number_is_reported(read, caplog, build):
    words = ["route 66", *WORDS[1:]]
    assert_holds(read(build(words)), words)
    assert "1 words that end in a number, such as 'route 66'" in caplog.text


def test_the_fast_parser_agrees_with_the_plain_one():
    rng = random.Random(0)
    fields = [*["0.5", "-1e-3", "7", "+.25", "3."] * 8, "a", "ë", "1e", "0x1", "1_0", "1,5", "\xa0", "\udc80", "inf"]

    def outcome(parse, block):
        try:
            words, vectors = parse(block, 2, "file")
        except UserError:
            return None
        return words, vectors.tolist()

    for _ in range(2000):
        line = rng.choice(["w ", "w\t", " ", ""]) + " ".join(rng.choices(fields, k=rng.choice([1, 2, 2, 3])))
        block = [vector_text._Line(1, "first 1 2\n"), vector_text._Line(2, f"{line}\n")]
        assert outcome(vector_text._parse, block) == outcome(vector_text._parse_plainly, block)


@each_format
def test_the_first_of_duplicates_is_kept_and_only_distinct_words_count(read, caplog, build):
    content = build(["a", "b", "a", "c", "b", "d"])
    assert_holds(read(content), ["a", "b", "c", "d"], VECTORS[[0, 1, 3, 5]])
    assert "skipped 2 rows that repeat a word, such as 'a'" in caplog.text
    assert_holds(read(content, max_words=3), ["a", "b", "c"], VECTORS[[0, 1, 3]])


@each_format
def test_an_empty_word_is_skipped(read, caplog, build):
    assert_holds(read(build([*WORDS[:5], ""])), WORDS[:5], VECTORS[:5])
    assert "skipped 1 rows whose word is empty" in caplog.text


@each_format
@pytest.mark.parametrize("limit", [1, 6, 7])
def test_max_words(read, build, limit):
    assert_holds(read(build(), max_words=limit), WORDS[:limit], VECTORS[:limit])


@pytest.mark.parametrize("build", [glove, text, binary])
def test_max_words_reads_no_further(read, build):
    assert_holds(read(build()[:-9], max_words=4), WORDS[:4], VECTORS[:4])


@each_format
def test_words_in_another_encoding(read, build):
    content = build(WORDS[:2], VECTORS[:2], "cp1252")
    with pytest.raises(UserError, match=r"vectors, (line|word) \d: b'Zo\\xeb'.*--encoding .*--encoding_errors"):
        read(content, errors="strict")
    assert_holds(read(content, encoding="cp1252"), WORDS[:2], VECTORS[:2])
    for errors, word in {"replace": "Zo\ufffd", "ignore": "Zo", "backslashreplace": r"Zo\xeb"}.items():
        assert_holds(read(content, errors=errors), ["the", word], VECTORS[:2])


@each_format
def test_a_few_words_that_do_not_decode_are_kept_apart_and_many_are_refused(read, build, caplog):
    assert_holds(
        read(build(["Zo", "Zoë", "Zoé"], VECTORS[:3], "cp1252")), ["Zo", "Zo\U0010feeb", "Zo\U0010fee9"], VECTORS[:3]
    )
    assert "Kept apart 2 of 3 words" in caplog.text
    with pytest.raises(UserError, match=r"\d: b'\\xeb0'.*11 of 11 words.*--encoding "):
        read(build([f"ë{number}" for number in range(11)], VECTORS[[0] * 11], "cp1252"))


def test_utf16_text(read):
    content = text().decode().encode("utf-16")
    assert_holds(read(content, encoding="utf-16"))
    with pytest.raises(UserError, match="--encoding utf-16"):
        read(content)


def test_ignoring_errors_never_changes_a_number(read):
    with pytest.raises(UserError, match=r"line 2 has .* where a number is expected"):
        read(b"a 0.1 0.2\nb 0.\xff3 0.4\n", errors="ignore")


@pytest.mark.parametrize("version", [0, 11, 12])
@pytest.mark.parametrize("max_words", [None, 2])
def test_fasttext_gives_raw_rows_and_every_bucket(read, version, max_words):
    file = read(fasttext(version=version), max_words=max_words)
    assert_holds(file, WORDS[:max_words], VECTORS[:max_words])
    assert file.ngrams[:2] == (3, 6)
    np.testing.assert_array_equal(file.ngrams.vectors, BUCKETS, strict=True)


@pytest.mark.parametrize(("version", "maxn", "has_ngrams"), [(12, 6, True), (12, 0, False), (11, 6, False)])
def test_a_fasttext_classifier_loses_its_labels(read, version, maxn, has_ngrams):
    file = read(fasttext(version=version, maxn=maxn, labels=["__label__good"]))
    assert_holds(file)
    assert (file.ngrams is not None) == has_ngrams


@pytest.mark.parametrize("options", [{}, {"hs": 1, "negative": 0}, {"max_n": 0}])
def test_fasttext_saved_by_gensim(tmp_path, options):
    model = FastText([WORDS], vector_size=4, min_count=1, bucket=20, epochs=1, workers=1, **options)
    save_facebook_model(model, str(tmp_path / "a.bin"))
    file = read_vectors(tmp_path / "a.bin")
    assert_holds(file, model.wv.index_to_key, model.wv.vectors_vocab)
    if "max_n" in options:
        assert file.ngrams is None
    else:
        np.testing.assert_array_equal(file.ngrams.vectors, model.wv.vectors_ngrams)


def saved(save):
    save(stream := io.BytesIO())
    return stream.getvalue()


def zipped(stream):
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("glove.txt", glove())


COUNTED = "".join(f"w{row} {100 - row} 0.5 0.25\n" for row in range(12)).encode()
MISTAKES = {
    "empty": (b"\n", "is empty"),
    "only a header": (b"6 3\n", "announces 6 words, but 0 follow"),
    "too few words": (b"7" + text()[1:], "announces 7 words, but 6 follow"),
    "too many words": (b"5" + text()[1:], "announces 5 words, but more follow"),
    "too many records": (b"5" + binary()[1:], "more follows the 5 words"),
    "size 0": (b"6 0\n" + glove(), "announces 6 words of size 0"),
    "size too small": (b"6 2\n" + glove(), "line 2 has 3 numbers after its word, but the vectors have size 2"),
    "size too large": (b"6 4\n" + glove(), "line 2 has 3 numbers after its word, but the vectors have size 4"),
    "short first line": (b"a 0.1 0.2\n" + glove(), "line 1 has 2 numbers"),
    "long line": (glove() + b"a 0.1 0.2 0.3 0.4\n", "line 7 has 4 numbers"),
    "long line of whole numbers": (glove() + b"a 1 2 3 4\n", "line 7 has 4 numbers"),
    "joined lines": (glove() + b"a 0.1 0.2 0.3 b 0.1 0.2 0.3\n", "line 7 has more than a word"),
    "no number": (glove() + b"a 0.1 n/a 0.3\n", "line 7 has 'n/a' where a number"),
    "nan": (glove() + b"a 0.1 nan 0.3\n", r"line 7 \('a'\) has a value that is NaN"),
    "beyond float32": (glove() + b"a 0.1 1e50 0.3\n", "line 7 .* too large for float32"),
    "binary nan": (binary(vectors=VECTORS * np.float32("nan")), r"word 1 \('the'\) has a value that is NaN"),
    "float64": (binary(vectors=VECTORS.astype(float)), "has not 3 float32 values"),
    "binary phrase": (binary(["a", "b", "new york", "c", "d", "e"]), "the word before it holds a space"),
    "cut in a number": (glove()[:-3], "line 6 ends in .* cut short"),
    "cut in a line": (glove()[:-9], "line 6 has 2 numbers.*cut short"),
    "decimal commas": (text().replace(b".", b","), "Write decimal points"),
    "csv": (glove().replace(b" ", b","), "CSV is not read"),
    "title": (b"My vectors\n" + glove(), "line 1 .*Delete titles"),
    "numbered columns": (b"word 0 1 2\n" + glove(), "line 1 numbers the columns"),
    "numbered rows": (glove([f"{row} w" for row in range(6)]), "Remove the column of row numbers"),
    "counts": (COUNTED, "a whole number after each word"),
    "counts below a header": (b"12 2\n" + COUNTED, "a whole number after each word"),
    "quoted": (glove([f'"{word}"' for word in WORDS]), "in quotation marks"),
    "no words": (b"0.1 0.2 0.3\n0.4 0.5 0.6\n", "the words are missing"),
    "running text": (b"It cost 4,000 pounds.\n", "line 1 is not a word with its vector.*reprlearn train"),
    "endless line": (b"a" * 4_000_000, "line 1 is longer than"),
    "quantised": (fasttext(quantised=1), r"quantised fastText model \(\.ftz\)"),
    "future version": (fasttext(version=13), "version 13"),
    "two models": (fasttext() * 2, "more follows where the file should end"),
    "unnamed gzip": (gzip.compress(text()), r"is gzipped\. End its name in \.gz"),
    "zip": (saved(zipped), "is a zip archive"),
    "pickle": (pickle.dumps(WORDS), "is a Python pickle"),
    "numpy": (saved(lambda stream: np.save(stream, VECTORS)), "is a NumPy array"),
    "web page": (b"<!DOCTYPE html>\n<html>", "is a web page"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
    "json": (b'{"the": [0.1, 0.2]}', "is JSON"),
}


@pytest.mark.parametrize(("content", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistaken_file_is_named_with_the_cause(read, content, message):
    with pytest.raises(UserError, match=f"/vectors.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_words": 0}, "--max_words 0"),
        ({"errors": "skip"}, "--encoding_errors 'skip'"),
        ({"encoding": "utf-9"}, "--encoding 'utf-9'"),
    ],
)
def test_a_wrong_option_is_refused(read, options, message):
    with pytest.raises(UserError, match=message):
        read(binary(), **options)


@pytest.mark.parametrize(
    ("content", "name"),
    [(text()[:-1], "a"), (binary(end=b""), "a"), (fasttext(), "a"), (fasttext(version=0), "a")]
    + [(gzip.compress(build()), "a.gz") for build in FORMATS.values()],
    ids=["text", "binary", "fasttext", "old fasttext", *(f"gzipped {kind}" for kind in FORMATS)],
)
def test_a_file_cut_anywhere_is_refused(read, content, name):
    for length in range(len(content)):
        with pytest.raises(UserError, match=f"/{name}"):
            read(content[:length], name)


def test_a_cut_that_cannot_be_proved_gets_a_warning(read, caplog):
    read(b"a 0.1 0.25\nb 0.125 0.5")
    assert "If the file was cut short, '0.5' has lost digits" in caplog.text


@pytest.mark.parametrize("errors", ["keep", "strict", "replace"])
def test_a_phrase_in_gensims_binary_does_not_pass_unnoticed(read, caplog, errors):
    vectors = np.random.default_rng(0).normal(size=(3, 50)).astype(np.float32)
    try:
        read(binary(["a", "new york", "b"], vectors, end=b""), errors=errors)
        said = caplog.text
    except UserError as error:
        said = str(error)
    assert re.search("holds? a space", said)


def peak_memory(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "content",
    [
        b"999999999999" + text()[1:],
        b"999999999999" + binary()[1:],
        b"999999999999 99999" + binary()[3:],
        b"6 999999999999" + binary()[3:],
        fasttext(buckets=2**31 - 1),
        fasttext().replace(struct.pack("<3i", 6, 6, 0), struct.pack("<3i", 2**31 - 1, 2**31 - 1, 0)),
    ],
    ids=["text count", "binary count", "binary count and size", "binary size", "buckets", "dictionary"],
)
def test_a_lying_header_takes_no_memory(read, content):
    def refuse():
        with pytest.raises(UserError):
            read(content)

    assert peak_memory(refuse) < 5e6


@pytest.mark.parametrize("as_binary", [False, True])
def test_memory_stays_near_the_size_of_the_result(tmp_path, as_binary):
    vectors = np.full((30_000, 300), 0.5, np.float32)
    write_vectors(tmp_path / "a", [f"w{row}" for row in range(len(vectors))], [vectors], 300, binary=as_binary)
    assert peak_memory(lambda: read_vectors(tmp_path / "a")) < 1.5 * vectors.nbytes


@each_format
def test_a_mutated_file_is_read_or_refused(read, build):
    rng = random.Random(0)
    pieces = [b"", b" ", b"\n", b"\0", b"\xff\xff\xff\x7f", b"\xff" * 8, b"9" * 12, b"-", b"e", b"\t"]
    for _ in range(1000):
        content = build()
        for _ in range(rng.randint(1, 3)):
            piece, at = rng.choice([*pieces, rng.randbytes(1), rng.randbytes(4)]), rng.randrange(len(content))
            content = content[:at] + piece + content[at + rng.choice([0, 1, len(piece), len(piece)]) :]
        try:
            file = read(
                content, errors=rng.choice(["keep", "strict", "replace", "ignore"]), max_words=rng.choice([None, 3])
            )
        except UserError as error:
            assert "/vectors" in str(error)
        else:
            assert len(set(file.words)) == len(file.words) == len(file.vectors) > 0
            assert np.isfinite(file.vectors).all()


@pytest.mark.parametrize("as_binary", [False, True])
@pytest.mark.parametrize("name", ["a.vec", "a.vec.gz"])
def test_what_is_written_is_read_back_exactly_here_and_by_gensim(tmp_path, name, as_binary):
    vectors = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)
    vectors[0] = [0, 1, 1e-42, -3e12]
    path = tmp_path / "new" / name
    write_vectors(path, WORDS, iter([vectors[:1], vectors[1:1], np.asfortranarray(vectors[1:])]), 4, binary=as_binary)
    assert_holds(read_vectors(path), WORDS, vectors)
    peer = KeyedVectors.load_word2vec_format(str(path), binary=as_binary)
    assert peer.index_to_key == WORDS
    np.testing.assert_array_equal(peer.vectors, vectors)


@pytest.mark.parametrize("as_binary", [False, True])
def test_words_that_the_format_cannot_hold_are_renamed(tmp_path, caplog, as_binary):
    write_vectors(tmp_path / "a", ["a b", "a_b", "a\nb", "", "\r", "c"], [VECTORS], 3, binary=as_binary)
    names = ["a_b_", "a_b", "a_b__", "_", "__", "c"]
    assert_holds(read_vectors(tmp_path / "a"), names)
    assert KeyedVectors.load_word2vec_format(str(tmp_path / "a"), binary=as_binary).index_to_key == names
    assert "renamed 4 words, such as 'a b' to 'a_b_'" in caplog.text


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([VECTORS[:5]], "5 rows for 6 words"),
        ([VECTORS, VECTORS], "does not fit"),
        ([VECTORS[:, :2]], "does not fit"),
        ([VECTORS[:5], np.full((1, 3), np.nan)], "not written, because 'слово' has a value that is NaN"),
    ],
)
def test_a_failed_write_leaves_the_old_file(tmp_path, blocks, message):
    (tmp_path / "a").write_text("old")
    with pytest.raises(ValueError, match=message):
        write_vectors(tmp_path / "a", WORDS, blocks, 3, binary=False, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
