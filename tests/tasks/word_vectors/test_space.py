"""Converting, looking up and scoring word vectors, beside gensim."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import load_facebook_vectors, save_facebook_model
from gensim.models.fasttext_inner import ft_hash_bytes
from transformers import AutoModel, AutoTokenizer

import hf_reprlearn
from hf_reprlearn import FastTextModel, GloveModel, UserError
from tests.formats.vector_samples import BUCKETS, VECTORS, fasttext
from tests.vector_support import WORDS, small_model, topic_lines
from tests.workers import command

CASES = Path(__file__).parents[2] / "cases" / "files"
UNSEEN = ["Night", "kitten", "zürichs", "ночь", "夜", "který", "a", "foo-bar,", "x" * 150]
ODD_WORDS = ["[UNK]", "[PAD]", "[UNK]_", "Cat", "CAT", "e\u0301", "\u00a0", "##s", "1999", "y" * 300, "U.S.", "..."]


@pytest.fixture(scope="module")
def peer():
    vectors = KeyedVectors(12)
    vectors.add_vectors(WORDS + ODD_WORDS, np.random.default_rng(0).normal(size=(len(WORDS + ODD_WORDS), 12)))
    return vectors


@pytest.fixture(scope="module")
def folder(peer, tmp_path_factory):
    root = tmp_path_factory.mktemp("converted")
    peer.save_word2vec_format(root / "vectors.bin", binary=True)
    summary = hf_reprlearn.convert(root / "vectors.bin", output_dir=root / "model")
    assert (summary["format"], summary["words"], summary["subwords"]) == ("word2vec-binary", len(peer), False)
    return root / "model"


def assert_same(folder, peer, words):
    expected = np.array([peer[word] for word in words])
    np.testing.assert_allclose(hf_reprlearn.embed(folder, words), expected, atol=1e-5)
    inputs = AutoTokenizer.from_pretrained(folder)([words], is_split_into_words=True, return_tensors="pt")
    np.testing.assert_allclose(AutoModel.from_pretrained(folder)(**inputs)[0][0].detach(), expected, atol=1e-5)


def test_every_word_keeps_its_own_vector(folder, peer):
    assert_same(folder, peer, peer.index_to_key)
    assert hf_reprlearn.load_vectors(folder).words == peer.index_to_key


@pytest.mark.parametrize("name", ["out.txt", "out.bin", "out.bin.gz"])
def test_gensim_opens_what_is_written(folder, peer, tmp_path, name):
    hf_reprlearn.convert(folder, output_file=tmp_path / name, max_words=20)
    written = KeyedVectors.load_word2vec_format(tmp_path / name, binary=".bin" in name)
    assert written.index_to_key == peer.index_to_key[:20]
    np.testing.assert_array_equal(written.vectors, peer.vectors[:20])


def test_a_fasttext_model_gives_gensims_vectors_for_any_word(tmp_path):
    peer = FastText([line.split() for line in topic_lines(50)], vector_size=8, bucket=300, min_n=1, workers=1)
    save_facebook_model(peer, str(tmp_path / "model.bin"))
    assert hf_reprlearn.convert(tmp_path / "model.bin", output_dir=tmp_path / "out")["subwords"]
    assert_same(tmp_path / "out", peer.wv, WORDS + UNSEEN)


@pytest.mark.parametrize("model_class", [FastTextModel, GloveModel])
def test_a_trained_model_becomes_a_smaller_one_with_the_same_vectors(model_class, tmp_path):
    model, tokenizer = small_model(model_class)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "trained")
    hf_reprlearn.convert(tmp_path / "trained", output_dir=tmp_path / "static")
    words = [*WORDS, "CAT", "cats"]
    np.testing.assert_allclose(
        hf_reprlearn.embed(tmp_path / "static", words), hf_reprlearn.embed(model, words, tokenizer), atol=1e-6
    )


def test_every_real_file_equals_gensims_reading(data_dir, tmp_path):
    texts, seen = {"crime-and-punishment.txt", "lee_background.cor.gz"}, set()
    for path in sorted((data_dir / "vectors").iterdir()):
        out = tmp_path / path.name
        if path.name in texts:
            with pytest.raises(UserError, match="reprlearn train"):
                hf_reprlearn.convert(path, output_dir=out)
            continue
        encoding = {"cp852": "cp852", "pang_": "cp1252"}.get(path.name[:5], "utf-8")
        seen.add(kind := hf_reprlearn.convert(path, output_dir=out, encoding=encoding)["format"])
        if path.name == "pang_lee_polarity_fasttext.bin":  # a classifier, which gensim does not open
            with pytest.raises(NotImplementedError):
                load_facebook_vectors(path, encoding)
            peer = KeyedVectors.load_word2vec_format(path.with_suffix(".vec.gz"), encoding=encoding)
            assert_same(out, peer, peer.index_to_key)
        elif kind == "fasttext-bin":
            peer = load_facebook_vectors(str(path), encoding)
            assert_same(out, peer, peer.index_to_key + UNSEEN)
        else:
            layout = {"binary": kind == "word2vec-binary", "no_header": kind == "glove", "encoding": encoding}
            peer = KeyedVectors.load_word2vec_format(path, **layout)
            assert_same(out, peer, peer.index_to_key)
    assert len(seen) == 4


@pytest.mark.parametrize(("positive", "negative"), [("cat", []), (["cat", "iron"], ["oslo"]), ([], ["Cat"])])
def test_the_nearest_words_are_gensims(folder, peer, positive, negative):
    actual, expected = (
        hf_reprlearn.most_similar(folder, positive, negative, 7),
        peer.most_similar(positive, negative, 7),
    )
    assert [word for word, _ in actual] == [word for word, _ in expected]
    assert dict(actual) == pytest.approx(dict(expected), abs=1e-6)


def test_texts_other_cases_and_unknown_words(folder, peer, caplog):
    vectors = hf_reprlearn.embed(folder, ["DOG", " dog\t", "dog and iron", "emu", ""])
    np.testing.assert_allclose(
        vectors, [peer["dog"], peer["dog"], peer["dog", "iron"].mean(0), *np.zeros((2, 12))], atol=1e-6
    )
    assert "given zeros: 'emu', '' (2 in all)" in caplog.text
    assert "dog" not in dict(hf_reprlearn.most_similar(folder, "DOG", topn=100))
    with pytest.raises(UserError, match="'emu' has no vector"):
        hf_reprlearn.most_similar(folder, ["cat", "emu"])


def test_punctuation_and_decomposed_accents_do_not_hide_a_word(folder, peer):
    np.testing.assert_array_equal(hf_reprlearn.embed(folder, ["dog.", "zu\u0308rich"]), peer["dog", "zürich"])


def test_vectors_and_lists_are_taken_as_gensim_takes_them(folder, peer):
    vectors = hf_reprlearn.load_vectors(folder)
    np.testing.assert_array_equal(vectors[["cat", "dog"]], peer[["cat", "dog"]])
    query = peer["cat"] - peer["dog"]
    assert dict(vectors.most_similar(query)) == pytest.approx(dict(peer.most_similar(query)), abs=1e-6)
    with pytest.raises(UserError, match="nor a vector of 12"):
        vectors.most_similar(query[:5])
    with pytest.raises(UserError, match="only to a file"):
        hf_reprlearn.load_vectors(folder, max_words=5)


def test_a_word_whose_ngrams_were_never_trained_has_no_vector():
    vectors = hf_reprlearn.WordVectors(*small_model(FastTextModel))
    untrained = next(word for word in "βγδεζηθ" if not vectors.lookup([word])[0].any())
    assert vectors.lookup(["cats", untrained])[1].tolist() == [True, False]


def test_scores_are_gensims(folder, peer, tmp_path):
    random, words = np.random.default_rng(0), [*WORDS, "emu", "DOG"]
    pairs = [f"{a}\t{b}\t{random.integers(9)}" for a, b in (random.choice(words[:-1], 2, False) for _ in range(200))]
    (tmp_path / "pairs.tsv").write_text("\n".join([*pairs, "DOG\tIron\t3"]), encoding="utf-8")
    questions = [" ".join(random.choice(words, 4, replace=False)) for _ in range(2000)]
    (tmp_path / "analogies.txt").write_text(
        "\n".join([": one", *questions[:900], ": two", *questions[900:]]), encoding="utf-8"
    )
    scores = hf_reprlearn.evaluate(folder, test_file=tmp_path)
    pearson, spearman, unknown = peer.evaluate_word_pairs(tmp_path / "pairs.tsv")
    expected = {"spearmanr": spearman[0], "pearsonr": pearson[0], "coverage": 1 - unknown / 100, "pairs": 201}
    assert scores["pairs.tsv"] == pytest.approx(expected, abs=1e-3)
    assert hf_reprlearn.evaluate(folder, test_file=tmp_path / "pairs.tsv") == scores["pairs.tsv"]
    assert hf_reprlearn.evaluate(folder.parent / "vectors.bin", test_file=tmp_path) == scores
    accuracy, (one, _, total) = peer.evaluate_word_analogies(tmp_path / "analogies.txt")
    assert scores["analogies.txt"]["accuracy"] == pytest.approx(accuracy)
    assert scores["analogies.txt"]["coverage"] == len(total["correct"] + total["incorrect"]) / 2000
    assert scores["analogies.txt"]["per_section"]["one"]["accuracy"] == len(one["correct"]) / len(
        one["correct"] + one["incorrect"]
    )


@pytest.mark.parametrize("text", ["emu\tkiwi\t1\nyak\tgnu\t2", ": birds\nemu kiwi yak gnu"])
def test_a_test_that_is_not_covered_has_no_score(folder, tmp_path, text):
    (tmp_path / "test.txt").write_text(text)
    scores = hf_reprlearn.evaluate(folder, test_file=tmp_path / "test.txt")
    assert (scores["coverage"], scores.get("spearmanr"), scores.get("accuracy")) == (0, None, None)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_an_encoder_gives_its_input_embeddings(stock_folders, kind):
    vectors, table = (
        hf_reprlearn.load_vectors(stock_folders[kind]),
        AutoModel.from_pretrained(stock_folders[kind]).get_input_embeddings(),
    )
    tokenizer = AutoTokenizer.from_pretrained(stock_folders[kind])
    for word in (vectors.words[-1], "visited"):
        ids = tokenizer(f" {word}", add_special_tokens=False)["input_ids"]
        assert (len(ids) == 1) == (word in vectors)
        torch.testing.assert_close(torch.from_numpy(vectors[word]), table(torch.tensor(ids)).mean(0))
    with pytest.raises(UserError, match="not one of word vectors"):
        hf_reprlearn.most_similar(stock_folders[kind], "met")


def test_the_commands(folder, peer, tmp_path):
    status, out, _ = command("embed", folder, "cat", "zürich")
    np.testing.assert_array_equal(np.array(list(map(json.loads, out.splitlines())), np.float32), peer["cat", "zürich"])
    nearest = json.loads(command("embed", folder, "cat", "--neighbors", 3)[1])
    assert [item["word"] for item in nearest] == [word for word, _ in peer.most_similar("cat", topn=3)]
    (tmp_path / "words.txt").write_text("cat\n\ndog\n")
    _, out, err = command("embed", folder, "--input_file", tmp_path / "words.txt", "--neighbors", 2)
    assert [len(json.loads(line)) for line in out.splitlines()] == [2, 0, 2]
    assert "Line 2" in err
    saving = ["embed", folder, "--input_file", tmp_path / "words.txt", "--output_file", tmp_path / "out.npy"]
    assert (status, command(*saving)[:2]) == (0, (0, ""))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), [peer["cat"], np.zeros(12), peer["dog"]])
    assert json.loads(command("convert", folder, "--output_file", tmp_path / "out.vec")[1])["dimensions"] == 12
    assert "has no subword n-grams" in command("convert", tmp_path / "out.vec", "--output_dir", tmp_path / "again")[2]
    for argv, message in [
        (saving, "--overwrite"),
        (["convert", folder, "--output_file", tmp_path / "out.vec"], "--overwrite"),
        (["convert", folder, "--output_dir", tmp_path], "is not empty"),
        (["convert", folder], "Give either --output_dir"),
        (["convert", "absent.vec", "--output_dir", tmp_path / "new"], "absent.vec does not exist"),
        (["convert", folder, "--output_file", tmp_path / "new.npy"], "would be a word2vec file"),
        (["evaluate", folder], "--test_file"),
        (["predict", folder, "cat"], "reprlearn embed"),
    ]:
        status, out, err = command(*argv)
        assert (status, out) == (2, ""), argv
        assert message in err, argv
    assert not (tmp_path / "new").exists()


def test_sharp_s_is_not_folded_where_the_vectors_have_both_words():
    scores = hf_reprlearn.evaluate(CASES / "de.vec", test_file=CASES / "de_pairs.tsv")
    assert (scores["spearmanr"], scores["coverage"]) == pytest.approx((0.95, 1), abs=0.002)


def test_words_that_are_not_utf8_stay_apart_and_keep_the_ngrams_of_their_bytes(tmp_path):
    spellings = [b"caf", b"caf\xc3", b"caf\xc4", b"\xa9t\xc3\xa9\x80", b"caf\\xc3", "caf\ufffd".encode()]
    (tmp_path / "a.bin").write_bytes(fasttext([word.decode("latin-1") for word in spellings], encoding="latin-1"))
    assert hf_reprlearn.convert(tmp_path / "a.bin", output_dir=tmp_path / "out")["undecoded_words"] == 3
    vectors = hf_reprlearn.load_vectors(tmp_path / "out")
    for word, own, found in zip(spellings, VECTORS, np.concatenate(list(vectors.blocks(6))), strict=True):
        letters = re.findall(rb"[^\x80-\xbf][\x80-\xbf]*", b"<%b>" % word)  # as fastText's computeSubwords cuts
        ngrams = [b"".join(letters[at : at + size]) for size in range(3, 7) for at in range(len(letters) - size + 1)]
        buckets = [ft_hash_bytes(ngram) % len(BUCKETS) for ngram in ngrams]
        np.testing.assert_allclose(found, np.mean([own, *BUCKETS[buckets]], 0), atol=1e-6)


def test_a_bad_row_of_a_test_is_skipped_on_request(tmp_path):
    (tmp_path / "a.tsv").write_bytes((CASES / "de_pairs.tsv").read_bytes() + b"haus\tmasse\t?\n")
    with pytest.raises(UserError, match=r"line 6.*--skip_bad_rows"):
        hf_reprlearn.evaluate(CASES / "de.vec", test_file=tmp_path / "a.tsv")
    assert hf_reprlearn.evaluate(CASES / "de.vec", test_file=tmp_path / "a.tsv", skip_bad_rows=True)["coverage"] == 1


@pytest.mark.parametrize(("one", "other"), [("masse", "maße"), ("essen", "Essen"), ("Weg", "weg")])
def test_a_word_is_not_taken_for_another_in_a_test(one, other, tmp_path):
    rows = [f"{one} 1 0", f"{other} 0 1", "gewicht 0.95 0.1", "größe 0.1 0.95", "haus 0.6 0.6"]
    (tmp_path / "de.vec").write_text("\n".join(["5 2", *rows]), encoding="utf-8")
    pairs = [f"{one} gewicht 9", f"{other} GRÖSSE 8.5", f"{other} Gewicht 2", f"{one} gro\u0308ße 1", "haus gewicht 5"]
    (tests := tmp_path / "tests").mkdir()
    (tests / "pairs.txt").write_text("\n".join([*pairs, "grösse haus 3"]), encoding="utf-8")
    (tests / "analogies.txt").write_text(
        f": a\ngewicht größe {one} {other}\ngewicht größe haus {one}", encoding="utf-8"
    )
    scores = hf_reprlearn.evaluate(tmp_path / "de.vec", test_file=tests)
    assert (scores["pairs.txt"]["spearmanr"], scores["pairs.txt"]["coverage"]) == pytest.approx(
        (0.95, 5 / 6), abs=0.002
    )
    assert scores["analogies.txt"]["accuracy"] == 0.5
