"""Translators under CTranslate2, beside their originals under torch."""

import copy
import errno
import json
import multiprocessing
import pickle
import shutil
import subprocess
import sys

import pytest
import torch
import transformers
from datasets import Dataset
from transformers import AutoConfig, AutoModelForSeq2SeqLM, GenerationConfig

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.exporting import ctranslate2_folder, ctranslate2_model
from hf_reprlearn.nn.classification import ACTIVATIONS
from hf_reprlearn.runtime.translation.subwords import FileSubwords
from tests.exporting.test_folder import ALONE, lines
from tests.exporting.test_saving import files_in
from tests.support import scramble
from tests.tasks.translation.test_stock_languages import tokenizer_of
from tests.translation_support import WORDS, learn, pair_rows, random_translator, save_t5
from tests.workers import command

pytestmark = pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")

SOURCES = [row["source"] for row in pair_rows(12, 5)]
TEXTS = [*SOURCES, "", "big cat\n\n- red dog\n- house and cat", "cat </s> 北京", " ".join(SOURCES * 2)]
ON_T5 = {"d_model": 12, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2, "relative_attention_max_distance": 20}
STOCK = {  # the tokenizer's family, the model's type, and its config
    "marian": ("marian", "marian", {"activation_function": "swish", "scale_embedding": True}),
    "bart": ("bart", "bart", {"forced_bos_token_id": 0}),
    "mbart": ("mbart", "mbart", {"scale_embedding": True}),
    "mbart50": ("mbart50", "mbart", {}),
    "m2m": ("m2m", "m2m_100", {}),
    "nllb": ("nllb", "m2m_100", {}),
    "t5": ("nllb", "t5", {}),
    "mt5": ("marian", "mt5", {"feed_forward_proj": "gated-gelu"}),
}


def subwords():
    return hf_reprlearn.train_subword_tokenizer([*WORDS, *WORDS.values()], 300, 1, model_max_length=24)


def export(model, folder, **options):
    return hf_reprlearn.export(model, folder, format="ctranslate2", **options)


def assert_same(found, expected):
    """Compare results of any depth, and their numbers up to rounding."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        assert_same([found[key] for key in expected], list(expected.values()))
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, torch.Tensor):
        assert found.tolist() == expected.tolist()
    else:
        assert found == (pytest.approx(expected, abs=2e-3, rel=1e-4) if isinstance(expected, float) else expected)


def stock_translator(name, folder):
    family, model_type, settings = STOCK[name]
    if family == "bart":
        vocabulary = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *sorted({*"".join(WORDS)})]
        tokenizer = transformers.BartTokenizer(vocab={token: at for at, token in enumerate(vocabulary)}, merges=[])
    else:
        tokenizer = tokenizer_of(family, folder)
    sides = {"layers": 2, "attention_heads": 2, "ffn_dim": 8}
    shape = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sides.items()}
    shape = ON_T5 if "t5" in model_type else shape | {"d_model": 8, "max_position_embeddings": 40}
    ids = {"vocab_size": len(tokenizer) + 3 * ("t5" in model_type), "pad_token_id": 1, "eos_token_id": 2}
    ids["decoder_start_token_id"] = 1 if family == "marian" else 2
    search = {key: value for key, value in settings.items() if key.startswith("forced")}
    settings = {key: value for key, value in settings.items() if key not in search}
    torch.manual_seed(0)
    model = scramble(AutoModelForSeq2SeqLM.from_config(AutoConfig.for_model(model_type, **shape, **ids, **settings)))
    banned = [1, *range(len(tokenizer), ids["vocab_size"])]  # M2M-100 gives no position to a pad that it writes
    model.generation_config.update(bad_words_ids=[[each] for each in banned], renormalize_logits=True, **search)
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_()
    tokenizer.model_max_length = 40
    return model, tokenizer


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    """A Transformer that has half learnt the toy language, so that its beams compete, and its export."""
    root = tmp_path_factory.mktemp("learnt")
    shape = {"max_vocab_size": 320, "hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    shape |= {"num_hidden_layers": 1, "num_decoder_layers": 2, "max_seq_length": 24, "dropout": 0}
    steps = {"max_steps": 80, "max_tokens_per_batch": 200, "learning_rate": 0.01, "warmup_steps": 10}
    learn("multi30k/transformer", root / "torch", 200, **shape, **steps, eval_steps=80, average_checkpoints=None)
    status, out, err = command("export", root / "torch", "--output_dir", root / "export", "--format", "ctranslate2")
    assert (status, json.loads(out)["check"]["same_translations"]) == (0, 1), err
    return root / "torch", root / "export"


@pytest.fixture(scope="module")
def both(learnt):
    return [hf_reprlearn.pipeline(model=folder) for folder in learnt]


@pytest.mark.parametrize(("number", "activation"), list(enumerate(ACTIVATIONS)))
def test_every_shape_of_our_transformer_scores_and_translates_as_before(number, activation, tmp_path):
    tokenizer = subwords()
    shape = {"norm_first": number % 2 == 1, "positions": "learned" if number in (0, 3) else "sinusoidal"}
    shape |= {"tie_word_embeddings": number < 3, "layer_norm_eps": 0.1**number, "num_learned_positions": 30}
    model = random_translator("post-norm", len(tokenizer), hidden_act=activation, **shape)
    before = {name: weights.clone() for name, weights in model.state_dict().items()}
    assert export(model, tmp_path, tokenizer=tokenizer)["check"]["largest_difference"] < 1e-5
    assert all(torch.equal(before[name], weights) for name, weights in model.state_dict().items())
    original, exported = (
        hf_reprlearn.pipeline(model=model, tokenizer=tokenizer),
        hf_reprlearn.pipeline(model=tmp_path),
    )
    for asked in ({"num_beams": 1}, {"num_beams": 3, "early_stopping": True}):  # these run into their own limits
        assert_same(
            exported(SOURCES[:5], return_tensors=True, **asked), original(SOURCES[:5], return_tensors=True, **asked)
        )


@pytest.mark.parametrize("name", STOCK)
def test_a_stock_translator_scores_and_translates_as_before(name, tmp_path):
    model, tokenizer = stock_translator(name, tmp_path)
    assert export(model, tmp_path / "out", tokenizer=tokenizer)["check"]["largest_difference"] < 1e-4
    own = (content for file, content in files_in(tmp_path / "out").items() if not file.endswith((".spm", ".model")))
    assert not any(str(tmp_path).encode() in content for content in own)
    given = {"src_lang": "fr", "tgt_lang": "German", "max_new_tokens": 5}
    original = hf_reprlearn.pipeline(model=model, tokenizer=tokenizer, **given)
    exported = hf_reprlearn.pipeline(model=tmp_path / "out", **given)
    texts = [*SOURCES[:2], ">>de<< cat", "cat </s> 北京 <unk>", ""]
    for asked in (
        {"num_beams": 1, "return_scores": True},
        {"num_beams": 2, "early_stopping": True, "return_tensors": True},
    ):
        assert_same(exported(texts, **asked), original(texts, **asked))
    pairs = [("cat", ""), ("", "Katze"), ("dog " * 50, "Hund " * 50)]
    assert_same(list(exported.score(pairs, truncation=True)), list(original.score(pairs, truncation=True)))
    if getattr(tokenizer, "tgt_lang", 1) != 1:
        with pytest.raises(UserError, match="no language 'tlh'"):
            exported("cat", tgt_lang="tlh")


@pytest.mark.parametrize(
    "asked",
    [
        {"early_stopping": True},
        {"num_beams": 1, "return_tensors": True},
        {"num_beams": 3, "num_return_sequences": 3, "early_stopping": True},
        {"num_beams": 3, "length_penalty": 3.0, "early_stopping": True},
        {"num_beams": 2, "length_penalty": 0.0, "return_scores": True},
        {"max_new_tokens": 2, "num_beams": 2},
        {"max_length": 3, "num_beams": 1},
        {"min_new_tokens": 6, "num_beams": 1},
        {"min_length": 6, "num_beams": 1},
        {"min_new_tokens": 9, "num_beams": 1, "no_repeat_ngram_size": 2},
        {"min_new_tokens": 9, "num_beams": 1, "repetition_penalty": 3.0, "suppress_tokens": [1]},
        {"return_alignment": True, "num_beams": 1, "source_prefix": "red "},
        {"num_beams": 1, "split_into": "none", "truncation": True, "clean_up_tokenization_spaces": True},
        {"generation_config": GenerationConfig(num_beams=1, do_sample=False, bad_words_ids=[[280], [300, 292]])},
    ],
    ids=lambda asked: "-".join(asked),
)
def test_the_pipeline_takes_the_same_parameters(asked, both):
    original, exported = both
    assert_same(exported(TEXTS, **asked), original(TEXTS, **asked))


def test_beams_go_on_after_as_many_have_ended_and_keep_their_own_limits(both):
    exported, texts = both[1], [row["source"] for row in pair_rows(100, 7)]
    asked = {"num_beams": 2, "length_penalty": 2.0, "return_tensors": True}
    patient, hasty = (
        [len(each["translation_token_ids"]) for each in exported(texts, early_stopping=stops, **asked)]
        for stops in (False, True)
    )
    assert patient != hasty
    assert all(one >= other for one, other in zip(patient, hasty, strict=True))
    asked = {"min_new_tokens": 21, "num_return_sequences": 2, "return_tensors": True}
    together = exported(SOURCES, **asked)
    assert {"unfinished" in each for found in together for each in found} == {False, True}
    assert_same(together, [exported(text, **asked) for text in SOURCES])


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"do_sample": True}, "cannot follow do_sample=True"),
        ({"top_k": 0}, "cannot follow top_k=0"),
        ({"early_stopping": "never"}, "cannot follow early_stopping='never'"),
        ({"stop_strings": ["Hund"]}, "cannot follow stop_strings"),
        ({"max_new_tokens": 2000}, "from 1 to 1,024 tokens"),
        ({"bad_words_ids": [[5000]]}, "5000 is not a token's id"),
        ({"repetition_penalty": 0}, "must be above 0"),
        ({"tgt_lang": "fr"}, "translates en into de"),
    ],
)
def test_what_cannot_be_followed_is_refused(asked, message, both):
    with pytest.raises(UserError, match=message):
        both[1]("cat", **asked)


def test_the_original_model_refuses_a_penalty_of_zero_too(both):
    with pytest.raises(UserError, match="must be above 0"):
        both[0]("cat", repetition_penalty=0)


def test_evaluation_and_reranking_agree_and_eight_bits_stay_close(learnt, tmp_path):
    data = Dataset.from_list(pair_rows(20, 3))
    expected = hf_reprlearn.evaluate(learnt[0], data)
    assert expected["chrf"] > 20
    assert hf_reprlearn.evaluate(learnt[1], data) == expected
    nbest = [["Katze Hund", "Hund Katze", "rot"]]
    assert_same(*(hf_reprlearn.rerank(folder, ["cat dog"], nbest) for folder in learnt))
    assert 0 < export(learnt[0], tmp_path, int8=True)["check"]["mean_difference"] < 0.02
    assert (tmp_path / "model/model.bin").stat().st_size < (learnt[1] / "model/model.bin").stat().st_size * 0.7
    assert hf_reprlearn.evaluate(tmp_path, data)["chrf"] == pytest.approx(expected["chrf"], abs=5)


@pytest.mark.parametrize("width", [1, 2, 33])
def test_no_pair_of_eight_bit_weights_can_overflow_sixteen_bits(width):
    weight = torch.randn(200, width, generator=torch.Generator().manual_seed(0)).index_fill(0, torch.tensor(0), 0)
    found = {name: torch.from_numpy(each) for name, each in ctranslate2_model.quantized(weight.numpy()).items()}
    integers, scale = found["weight"].long(), found["weight_scale"][:, None]
    assert ((integers[:, 1:] + integers[:, :-1]).abs() * 255 < 2**15).all()
    assert ((integers - weight * scale).abs() <= 0.5).all() and (integers[1:].abs().amax(1) >= 63).all()


def test_the_script_and_the_command_translate_without_torch(learnt, tmp_path):
    (path := tmp_path / "in.txt").write_text("\n".join(SOURCES))
    flags = [
        "--input_file",
        path,
        "--target_lang",
        "deu_Latn",
        "--source_lang",
        "en-GB",
        "--return_scores",
        "--num_beams",
        "1",
    ]
    expected = lines(command("predict", learnt[0], *flags)[1])
    alone = ALONE.replace('"onnxruntime"', '"ctranslate2"')
    watched = "import sys, reprlearn_cli; assert (reprlearn_cli.main(), 'torch' in sys.modules) == (0, False)"
    for start in ([alone, learnt[1] / "predict.py"], [watched, "predict", learnt[1]]):
        assert_same(lines(subprocess.check_output([sys.executable, "-B", "-c", *start, *flags])), expected)
    assert command("predict", learnt[1], "cat", "--plain")[1] == command("predict", learnt[0], "cat", "--plain")[1]
    assert (learnt[1] / "reprlearn_runtime/text/iso639.txt").is_file()


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_an_export_translates_in_a_fork_and_in_a_copy(learnt):
    translate, text = hf_reprlearn.pipeline(model=learnt[1]), "the red dog"
    expected = translate(text)
    assert pickle.loads(pickle.dumps(translate))(text) == copy.deepcopy(translate)(text) == expected
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(translate(text) != expected))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_opening_an_export_leaves_torch_its_threads(learnt, monkeypatch):
    threads = torch.get_num_threads()
    monkeypatch.setenv("OMP_NUM_THREADS", "15")  # three workers of five
    hf_reprlearn.pipeline(model=learnt[1])
    assert torch.get_num_threads() == threads


def test_what_ctranslate2_cannot_run_is_refused_by_name(learnt, tmp_path, monkeypatch):
    tokenizer = subwords()
    sampling = random_translator("post-norm", len(tokenizer))
    sampling.generation_config.do_sample = True
    for model, message in (
        (random_translator("dot", len(tokenizer)), "reprlearn-seq2seq model, cannot be exported: only our Transformer"),
        (random_translator("post-norm", len(tokenizer), attention_type="window"), "only full attention.*'window'"),
        (sampling, "cannot follow do_sample=True in its generation config"),
        (
            hf_reprlearn.TransformerModel(hf_reprlearn.TransformerConfig(hidden_size=8, vocab_size=9)),
            "Give --format onnx",
        ),
    ):
        with pytest.raises(UserError, match=message):
            export(model, tmp_path / "out", tokenizer=tokenizer)
    with pytest.raises(UserError, match="Give --format ctranslate2"):
        hf_reprlearn.export(learnt[0], tmp_path / "out")
    with pytest.raises(UserError, match="--format tflite is unknown"):
        hf_reprlearn.export(learnt[0], tmp_path / "out", format="tflite")
    assert not (tmp_path / "out").exists()
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    with pytest.raises(UserError, match=r"needs ctranslate2: pip install 'ctranslate2>=[\d.]+'$"):
        hf_reprlearn.pipeline(model=learnt[1])


def test_an_export_that_differs_or_finds_no_room_spares_the_earlier_one(learnt, tmp_path, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    folder = shutil.copytree(learnt[1], tmp_path / "export")
    earlier = files_in(folder)
    with pytest.raises(UserError, match="pass --overwrite"):
        export(learnt[0], folder)
    for owner, name, value, message in (
        (ctranslate2_model, "ACTIVATIONS", {"relu": ctranslate2_model.Activation.GELU}, "the export differs from it"),
        (ctranslate2_model.TransformerSpec, "save", fill_the_disk, r"No space left.*make room\.$"),
        (ctranslate2_folder, "_INT8_NATS", 1e-5, "mean difference.*Leave --int8 out"),
        (FileSubwords, "text", lambda *_: "?", "its tokenizer reads or writes"),
    ):
        with monkeypatch.context() as patched, pytest.raises(UserError, match=message):
            patched.setattr(owner, name, value)
            export(learnt[0], folder, int8=True, overwrite=True)
        assert files_in(folder) == earlier


@pytest.mark.parametrize(
    "name", ["model/model.bin", "model/config.json", "model/shared_vocabulary.json", "tokenizer.json"]
)
def test_a_damaged_file_is_named(name, learnt, tmp_path):
    broken = shutil.copytree(learnt[1], tmp_path / "export")
    (broken / name).write_bytes((learnt[1] / name).read_bytes()[:100])
    with pytest.raises(UserError, match=f"{name} is missing or damaged"):
        hf_reprlearn.pipeline(model=broken)


def test_push_puts_the_export_beside_its_model(learnt, loopback_hub, tmp_path):
    for source in learnt:
        status, _, err = loopback_hub.client(command, "push", source, "mt")
        assert status == 0, err
    repo = loopback_hub.repos["tester/mt"]
    for name, content in repo.branches["main"].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert list(hf_reprlearn.predict(tmp_path / "ctranslate2", "cat")) == list(hf_reprlearn.predict(tmp_path, "cat"))
    repo.private = False
    assert "Pass --public" in loopback_hub.client(command, "push", learnt[1], "tester/mt")[2]


def test_t5_gets_the_instruction_for_the_languages(tmp_path):
    export(save_t5(tmp_path / "t5"), tmp_path / "export")
    scores = [
        [hf_reprlearn.score_translations(tmp_path / name, "cat", "Katze", tgt_lang=code) for code in ("de", "fr")]
        for name in ("export", "t5")
    ]
    assert_same(*scores)
    assert scores[0][0][0]["score"] != pytest.approx(scores[0][1][0]["score"], abs=0.01)
