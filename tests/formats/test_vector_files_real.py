import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.models.fasttext import load_facebook_vectors

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.files import read_vectors
from hf_reprlearn.text.stray_bytes import original_bytes
from tests.formats.vector_samples import assert_holds


@pytest.mark.parametrize(
    ("name", "kind", "encoding"),
    [
        ("EN.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt", "word2vec-text", None),
        ("word2vec_pre_kv_c", "word2vec-text", None),
        ("crime-and-punishment.vec", "word2vec-text", None),
        ("lee_fasttext.vec", "word2vec-text", None),
        ("toy-model.vec", "word2vec-text", None),
        ("pang_lee_polarity_fasttext.vec.gz", "word2vec-text", "cp1252"),
        ("euclidean_vectors.bin", "word2vec-binary", None),
        ("test_glove.txt", "glove", None),
    ],
)
def test_real_vectors_equal_gensims(data_dir, name, kind, encoding):
    path = data_dir / "vectors" / name
    file = read_vectors(path, encoding=encoding)
    peer = KeyedVectors.load_word2vec_format(
        str(path), binary=kind == "word2vec-binary", no_header=kind == "glove", encoding=encoding or "utf-8"
    )
    assert (file.format, file.words) == (kind, peer.index_to_key)
    np.testing.assert_allclose(file.vectors, peer.vectors, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("lee_fasttext.bin", None),
        ("lee_fasttext_new.bin", None),
        ("non_ascii_fasttext.bin", None),
        ("cp852_fasttext.bin", "cp852"),
        ("crime-and-punishment.bin", None),
        ("toy-model.bin", None),
    ],
)
def test_real_fasttext_models_equal_gensims(data_dir, name, encoding):
    path = data_dir / "vectors" / name
    file, peer = read_vectors(path, encoding=encoding), load_facebook_vectors(str(path), encoding or "utf-8")
    assert_holds(file, peer.index_to_key, peer.vectors_vocab)
    assert file.ngrams[:2] == (peer.min_n, peer.max_n)
    np.testing.assert_array_equal(file.ngrams.vectors, peer.vectors_ngrams)


def test_a_real_classifier_equals_its_own_export(data_dir):
    """gensim does not open classifiers. The export has five significant digits."""
    file = read_vectors(data_dir / "vectors" / "pang_lee_polarity_fasttext.bin", encoding="cp1252")
    export = read_vectors(data_dir / "vectors" / "pang_lee_polarity_fasttext.vec.gz", encoding="cp1252")
    assert (file.words, file.ngrams) == (export.words, None)
    np.testing.assert_allclose(file.vectors, export.vectors, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", ["crime-and-punishment.txt", "lee_background.cor.gz"])
def test_a_real_corpus_is_not_taken_for_vectors(data_dir, name):
    with pytest.raises(UserError, match="line 1 is not a word with its vector"):
        read_vectors(data_dir / "vectors" / name)


def test_a_few_stray_bytes_in_a_real_model_are_kept_but_another_encoding_is_asked_for(data_dir):
    names = ("pang_lee_polarity_fasttext.bin", "pang_lee_polarity_fasttext.vec.gz")
    model, export = (read_vectors(data_dir / "vectors" / name).words for name in names)
    assert model == export
    decoded = read_vectors(data_dir / "vectors" / names[0], encoding="cp1252").words
    assert [original_bytes(word, "utf-8").decode("cp1252") for word in model] == decoded
    with pytest.raises(UserError, match="Name the file's encoding"):
        read_vectors(data_dir / "vectors" / "cp852_fasttext.bin")
