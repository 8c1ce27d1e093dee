import gzip
import random

import pytest

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.word_tests import Analogies, Similarities, read_word_test

PAIRS = Similarities([("tiger", "cat"), ("Zoë", "name"), ("king", "queen")], [7.35, 1.0, 8.5])
TABLE = "tiger\tcat\t7.35\nZoë\tname\t1\nking\tqueen\t8.5\n"
QUESTIONS = [("Oslo", "Norway", "Rome", "Italy"), ("boy", "girl", "king", "queen")]
SECTIONS = ": capitals\nOslo Norway Rome Italy\n: family\nboy girl king queen\n"


def laid_out(row, header=""):
    """`PAIRS` with a format string for each row."""
    rows = (row.format(n=n, a=a, b=b, score=score) for n, ((a, b), score) in enumerate(zip(*PAIRS, strict=True)))
    return "\n".join([header, *rows])


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "test.txt").write_bytes(text.encode())
        return read_word_test(tmp_path / "test.txt")

    return read


SAVED_PAIRS = {
    "tabs": TABLE,
    "spaces": TABLE.replace("\t", "   "),
    "no-break spaces": TABLE.replace("\t", "\xa0"),
    "tabs and spaces": laid_out("{a} {b}\t{score}"),
    "commas": TABLE.replace("\t", ", "),
    "semicolons and decimal commas": TABLE.replace("\t", ";").replace(".", ","),
    "quoted decimal commas": laid_out('"{a}","{b}","{score}"').replace(".", ","),
    "windows": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "empty rows and cells": ",,\n" + laid_out("{a},{b},{score},,\n,,,\n"),
    "comments": "# About\n# Word 1\tWord 2\tHuman (mean)\n" + TABLE.replace("\n", "\n# old\tpair\t3\n"),
    "header": "Word 1\tWord 2\tHuman (mean)\n" + TABLE,
    "header in a comment": laid_out("{a} {b} {score} 0.5", "# word1 word2 score sd"),
    "comment that describes": "# Columns: word1 word2 and then the score\n" + TABLE.replace("\t", " "),
    "other order": laid_out("{score},{b},{a}", "score,word2,word1"),
    "simlex": laid_out("{a}\t{b}\tN\t{score}\t4.5\t0.4", "word1\tword2\tPOS\tSimLex999\tconc(w1)\tSD(SimLex)"),
    "each judge": laid_out("{a},{b},{score},9,8", "Word 1,Word 2,Human (mean),1,2"),
    "pandas": laid_out("{n},{a},{b},{score}", ",word1,word2,value"),
    "row numbers": laid_out("{n},{a},{b},{score}"),
    "notes": laid_out("{a};{b};{score};a note, too"),
    "empty notes": laid_out("{a},{b},{score},", "word1,word2,score,notes"),
}


@pytest.mark.parametrize("text", SAVED_PAIRS.values(), ids=SAVED_PAIRS)
def test_pairs_are_read_as_people_save_them(read, caplog, text):
    assert read(text) == PAIRS
    assert not caplog.text


@pytest.mark.parametrize(
    "top",
    ["Ratings of May 2024", "My ratings\n\nword1\tword2\tscore", "Wort\tPartner\tUrteil", "One\nTwo\nThree\nFour"],
)
@pytest.mark.parametrize("repeats", [1, 10])
def test_a_title_is_skipped_with_a_warning(read, caplog, top, repeats):
    assert read(f"{top}\n{TABLE * repeats}") == (PAIRS.pairs * repeats, PAIRS.scores * repeats)
    assert f"line 1: skipped {top.splitlines()[0]!r}" in caplog.text


@pytest.mark.parametrize(
    ("line", "pair"),
    [
        ("ice cream\thot dog\t2", ("ice cream", "hot dog")),
        ("#love\theart\t2", ("#love", "heart")),
        ("#\tsharp\t2", ("#", "sharp")),
        (":D\tsmile\t2", (":D", "smile")),
        ('"\tquote\t2', ('"', "quote")),
        ("7\tseven\t2", ("7", "seven")),
        ("word1\tword2\t2", ("word1", "word2")),
        ("null\tnan\t2", ("null", "nan")),
    ],
)
def test_odd_words_are_words(read, line, pair):
    assert read(f"{line}\n{TABLE}") == ([pair, *PAIRS.pairs], [2, *PAIRS.scores])


SAVED_QUESTIONS = {
    "sections": SECTIONS,
    "tabs": SECTIONS.replace(" ", "\t").replace(":\t", ": "),
    "spreadsheet": ": capitals,,,\nOslo,Norway,Rome,Italy\n,,,\n: family,,,\nboy,girl,king,queen\n",
    "no-break space": SECTIONS.replace("Oslo ", "Oslo\xa0"),
    "header": "a a* b b*\n" + SECTIONS,
    "answer column": "word1 word2 word3 target\n" + SECTIONS,
    "other order": "d,c,b,a,section\nItaly,Rome,Norway,Oslo,capitals\nqueen,king,girl,boy,family",
    "more columns": (
        "id,category,word_one,word_two,word_three,word_four,note\n"
        "1,capitals,Oslo,Norway,Rome,Italy,easy\n2,family,boy,girl,king,queen"
    ),
}


@pytest.mark.parametrize("text", SAVED_QUESTIONS.values(), ids=SAVED_QUESTIONS)
def test_analogies_are_read_as_people_save_them(read, caplog, text):
    test = read(text)
    assert isinstance(test, Analogies)
    assert test == (QUESTIONS, ["capitals", "family"])
    assert not caplog.text


@pytest.mark.parametrize("title", ["Analogies", "Our own analogy test", "// Copyright 2013 by the authors."])
def test_a_title_above_the_first_section_is_skipped_with_a_warning(read, caplog, title):
    assert read(f"{title}\n{SECTIONS}").questions == QUESTIONS
    assert f"skipped {title!r}" in caplog.text


def test_sections_are_optional_and_may_have_any_name(read):
    assert read("Oslo Norway Rome Italy\nboy girl king queen") == (QUESTIONS, ["", ""])
    assert read(SECTIONS.replace("family", "family, part 2")).sections == ["capitals", "family, part 2"]


MISTAKES = {
    "empty": ("# nothing\n\n", " has no rows"),
    "only a header": ("word1,word2,score\n", " has a header but no rows"),
    "first score missing": ("sun\tmoon\n" + TABLE, ", line 1 has 2 columns where 3"),
    "first score n/a": ("sun\tmoon\tN/A\n" + TABLE, ", line 1 has 'N/A' where a score"),
    "first score mistyped": ("sun\tmoon\tabout 7\n" + TABLE, ", line 1 has 'about 7' where a score"),
    "infinite": (TABLE + "sun\tmoon\t1e999", ", line 4 has '1e999' where a score"),
    "total": (TABLE + "Total\t\t16.85", ", line 4 has an empty cell"),
    "phrase among spaces": (TABLE.replace("\t", " ") + "ice cream cake 3", ", line 4 has 4 columns where 3"),
    "two scores": (laid_out("{a}\t{b}\t{score}\t0.5"), ", line 2 has 4 columns, and no header.*word1, word2 and score"),
    "three words": (laid_out("{a}\t{b}\tV\t{score}"), ", line 2 has 4 columns, and no header"),
    "one word": (laid_out("{n}\t{a}\t{score}"), ", line 2 has 3 columns, and no header"),
    "two named scores": (laid_out("{a},{b},{score},1", "w1,w2,similarity,relatedness"), ", line 1 does not say which"),
    "bare decimal commas": ("cat,dog,7,35\nsun,moon,6,5", ", line 1 has 4 columns.*decimal points"),
    "the same below a header": ("w1,w2,score\ncat,dog,7,35\nsun,moon,6,5", ", line 1 names fewer.*decimal points"),
    "thousands": ("cat\tdog\t987\nsun\tmoon\t1,234", ", line 2 has '1,234', whose comma may mark"),
    "title like a pair": ("Similarity ratings 2024\n" + TABLE.replace("\t", " ") * 4, ", line 1 ends in a number far"),
    "line break in a cell": ('"ice\ncream"\tcake\t3\n' + TABLE, ", line 1 does not close its quotation mark"),
    "no scores": (laid_out("{a}\t{b}"), ", line 2 has no score"),
    "scores first": (laid_out("{score}\t{a}\t{b}"), ", line 2 has no score at its end"),
    "short first question": (": capitals\nOslo Norway Rome\n" + SECTIONS, ", line 2 has 3 columns where 4"),
    "long question": (SECTIONS + "New York USA Rome Italy", ", line 5 has 5 columns where 4"),
    "vectors": ("2 3\nthe 0.1 0.2 0.3\nof 0.4 0.5 0.6\n", ", line 1 has 2 columns"),
}


@pytest.mark.parametrize(("text", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(UserError, match=r"test\.txt" + message):
        read(text)


def test_gzip_and_other_encodings(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(TABLE.encode("cp1252")))
    assert read_word_test(tmp_path / "a.gz", "cp1252") == PAIRS
    with pytest.raises(UserError, match=r"line 2 is not UTF-8 text.*--encoding"):
        read_word_test(tmp_path / "a.gz")


def test_a_mutated_file_is_read_or_refused(read):
    rng, texts = random.Random(0), [*SAVED_PAIRS.values(), *SAVED_QUESTIONS.values()]
    for _ in range(3000):
        text = rng.choice(texts)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(["", *'\t\n ,;:#"7a']) + text[at + rng.choice([0, 1, 5, 100]) :]
        try:
            items, labels = read(text)
        except UserError as error:
            assert "test.txt" in str(error)
        else:
            assert len(items) == len(labels) > 0
            assert all(map(all, items))


@pytest.mark.parametrize(
    ("name", "count"), [("wordsim353.tsv", 353), ("simlex999.txt", 999), ("EN-MEN-TR-3k.txt", 3000)]
)
def test_real_pairs(data_dir, name, count):
    path = data_dir / "wordsim" / name
    rows = [line.split("\t") for line in path.read_text().splitlines() if not line.startswith("#")]
    assert len(rows) == count
    assert read_word_test(path) == ([(a, b) for a, b, _ in rows], [float(score) for _, _, score in rows])


def test_real_analogies(data_dir):
    path = data_dir / "wordsim" / "questions-words.txt.gz"
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    questions, sections = read_word_test(path)
    assert questions == [tuple(line.split()) for line in lines if line[0] != ":"]
    assert (len(questions), len(set(sections)), sections.count("family")) == (19544, 14, 506)
