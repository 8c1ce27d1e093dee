from itertools import chain

import pytest

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.resources import MODEL_CARDS_DIR
from hf_reprlearn.training.recipe.catalogue import bundled_recipes, read_recipe
from hf_reprlearn.training.recipe.plan import load_recipe
from tests.support import POSITIONS, ROWS, SENTENCES, write_conll

FOLDERS = {"conll2003": "conll2003", "conll2000": "conll2000", "ud-ewt": "ud_english_ewt", "weibo": "weibo_ner"}

SCORING = {"max_eval_samples", "max_predict_samples", "num_importance_samples", "num_gap_steps"}
CONTEXTUAL = {"contextual_model", "contextual_dropout"}
SCHEDULE = {"learning_rate", "num_train_epochs", "ema_decay"}
UNTRAINED = {"learning_rate", "max_steps"}  # one step at a rate of 0 scores the start
THAWING = {"unfreeze_every", "layer_lr_decay", "embedding_learning_rate"}
# What the recorded variants of a recipe differ in.
UNLABELLED = {"unlabeled_file", "max_unlabeled_samples", "labelled_copies"}  # which depend on the text at hand
VARIED = {
    "multi30k/sutskever": {"reverse_source"},
    "conll2003/bilstm-crf": {"max_train_samples", *CONTEXTUAL},
    "ulmfit/vectors": {"join_lines"},
    "ulmfit/pretrain": {"join_lines", "validation_fraction"},
    "ulmfit/classify": {"max_train_samples", "learning_rate", *THAWING},
    "ulmfit/scratch": {"tokenizer_name", "max_train_samples", "word_vectors", "word_vector_length", "lowercase"},
    "ptb/vae": {"kl_annealing", "free_bits", "num_train_epochs", *SCORING},
    "conll2003/distilled": {"teacher", "teacher_bf16", "feature_cache_dir", *UNLABELLED},
    "conll2003/compiled": {"teacher", *UNLABELLED},
    "sst2/distilled": {"teacher_bf16"},
    "few-shot/tagger": {"train_file", "test_file"},
    "ud-ewt/biaffine": {"dataset_name"},
    "ud-ewt/distilled": {"teacher", "teacher_bf16", *UNLABELLED},
    "conll2003/bilstm-crf-contextual": {"dataset_name", "contextual_model"},
    "sst5/bcn": {"feature_cache_dir"},
    "cifar10/classify": {"model_name_or_path", "max_train_samples"},
    "sentence/use": {"pairs_file", *UNTRAINED},
    "sentence/infersent": {*UNTRAINED, *SCORING},
    "sentence/tsdae": {"max_train_samples", "max_steps", *SCORING},
    "grover/generator": {"block_size", "truncation", "max_predict_samples"},
    "grover/detector": {"max_seq_length"},
    "glue/bow": {"caveat"},
    "glue/encoder": {"model_name_or_path", "learning_rate"},
    "squad/bidaf": {*CONTEXTUAL, "num_train_epochs", "head"},
    "up-ewt/srl": {*CONTEXTUAL, *SCHEDULE, "role_pair_size"},
    "weibo/joint": {*CONTEXTUAL, *SCHEDULE, "freeze_word_vectors", "bigram_embedding_size"},
    **dict.fromkeys(("litbank/coref", "sst5/bilstm", "sick/esim"), CONTEXTUAL),
}

TAGGERS = [name for name in bundled_recipes() if not read_recipe(name).values.keys() & {"task", "tasks", "teacher"}]


def shrunken(name, stock_folders):
    if read_recipe(name).values.get("model_type") == "feature-crf":
        return {}
    if "word_vectors" in read_recipe(name).values:
        return {"word_vectors": stock_folders["bert"], "hidden_size": 8}
    if "contextual_model" in read_recipe(name).values:
        return {"contextual_model": stock_folders["bert"], "hidden_size": 8, "feature_cache_gb": 0}
    if "model_name_or_path" in read_recipe(name).values:
        return {"model_name_or_path": stock_folders["bert"], "max_seq_length": POSITIONS}
    return {"hidden_size": 8}


@pytest.mark.parametrize("name", TAGGERS)
def test_every_recipe_runs_on_a_users_file(name, small, stock_folders):
    results = hf_reprlearn.train(name, **small, **shrunken(name, stock_folders)).results
    assert results["recipe"] == name
    words = 4 * len("".join(chain(*SENTENCES))) if name.startswith("weibo") else 76
    assert results["data"]["train"] == {"source": "data.conll", "sentences": 16, "words": words}


@pytest.mark.parametrize("name", [name for name in TAGGERS if name.split("/")[0] in FOLDERS])
def test_every_benchmark_recipe_runs_on_its_corpus(name, data_dir, stock_folders, tmp_path):
    limits = {"max_steps": 2, "max_train_samples": 50, "max_eval_samples": 20, "max_predict_samples": 20}
    limits |= shrunken(name, stock_folders)
    if name.startswith("weibo"):  # the tiny BERT knows no Chinese
        limits["word_vectors"] = None
    run = hf_reprlearn.train(name, data_dir=data_dir / FOLDERS[name.split("/")[0]], output_dir=tmp_path, **limits)
    assert run.results["metrics"]["test"]["sentences"] == 20


def test_a_recorded_run_is_of_the_recipe_as_it_stands():
    runs = [
        (recipe["name"], run)
        for recipe in hf_reprlearn.recipes()
        for run in (recipe["results"], *recipe["variants"].values())
    ]
    recorded = [(name, run) for name, run in runs if run]
    assert len(recorded) == len(list(MODEL_CARDS_DIR.rglob("results.json")))
    for name, run in recorded:
        assert run["recipe"] == name
        allowed = {"data_dir", "bf16", "seed"}
        if name not in TAGGERS:
            allowed |= {"task_name", "train_file", "validation_file", "test_file"}
        if name.startswith("glue/"):  # which serve any language, and so name no vectors
            allowed |= {"word_vectors", "embedding_size", "word_vector_length", "freeze_word_vectors"}
        allowed |= VARIED.get(name, set())
        written = load_recipe(name, {}).values
        changed = {key for key, value in run["overrides"].items() if written.get(key) != value}
        assert changed <= {"output_dir", "overwrite", "resume_from_checkpoint", *allowed}  # those three are no settings


def test_a_flag_wins_and_values_are_read_as_people_type_them(tmp_path):
    path = tmp_path / "mine.yaml"
    text = "Learning-Rate: 1e-3\r\n\r\neval_strategy: no\r\nhidden_size: '16'\r\ncell: gru\r\nchar_kernel_sizes: 3\r\n"
    path.write_text(text, encoding="utf-8-sig")
    recipe = load_recipe(path, {"cell": "rnn", "bidirectional": "False"})
    assert recipe.training == {"learning_rate": 0.001, "eval_strategy": "no"}
    assert recipe.config == {"hidden_size": 16, "cell": "rnn", "char_kernel_sizes": [3], "bidirectional": False}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not a recipe"),
        ("learning_rat: 0.1", "'learning_rat' is not a known key. Did you mean 'learning_rate'"),
        ("dropout: 0,5", "'dropout' needs a number"),
        ("seed: 1\nSeed: 2", "sets 'seed' 2 times"),
        ("seed: 1\n  cell: gru", "line 2 is not valid YAML"),
        ("a: &a [1]\nb: *a", "alias"),
        ("#" * 1_000_001, "limit of 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_recipe_file_is_explained(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        hf_reprlearn.train(tmp_path / "mine.yaml", output_dir=tmp_path / "out")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"hiden_size": 8}, "Did you mean 'hidden_size'"),
        ({"hidden_size": 7}, "try 8"),
        ({"hidden_size": 7.5}, "whole number"),
        ({"head": "crff"}, "choose from crf, softmax"),
        ({"model_type": "roberta"}, "--model_name_or_path"),
        ({"task": "tagging"}, "token-classification"),
        ({"num_train_epochs": 0}, "trains nothing"),
        ({"learning_rate": -1}, "too small"),
        ({"lr_scheduler_type": "cosin"}, "cosin"),
        ({"metric_for_best_model": "f2"}, "not one of f1"),
        ({"label_smoothing_factor": 0.1}, "own loss"),
        ({"report_to": "absent"}, "not an installed logger"),
        ({"do_train": False}, "reprlearn evaluate"),
        ({"data_dir": "."}, "both given"),
    ],
    ids=str,
)
def test_a_bad_key_is_explained_and_nothing_is_written(small, overrides, message):
    with pytest.raises(UserError, match=message):
        hf_reprlearn.train("quickstart", **small | overrides)
    assert not small["output_dir"].exists()


def test_a_tag_unseen_in_training_stops_the_run_unless_it_is_allowed(small, tmp_path):
    small["validation_file"] = write_conll(tmp_path / "dev.conll", [*ROWS, {"tokens": ["IBM"], "tags": ["B-ORG"]}])
    with pytest.raises(UserError, match=r"dev.conll, sentence 5, has the tag 'B-ORG'"):
        hf_reprlearn.train("quickstart", **small)
    scores = hf_reprlearn.train("quickstart", **small, allow_unseen_tags=True).results["metrics"]["validation"]
    assert scores["per_type"]["ORG"] == {"precision": 0, "recall": 0, "f1": 0, "number": 1}


def test_a_folder_in_use_is_refused_and_overwriting_spares_other_files(small):
    folder = small["output_dir"]
    hf_reprlearn.train("quickstart", **small, keep_checkpoints=True)
    next(folder.glob("checkpoint-*")).rename(folder / "checkpoint-99")
    (folder / "notes.txt").write_text("mine")
    earlier = (folder / "config.json").read_text()
    with pytest.raises(UserError, match=r"not empty.*--overwrite"):
        hf_reprlearn.train("quickstart", **small)
    with pytest.raises(UserError, match="does not exist"):
        hf_reprlearn.train("quickstart", **small, overwrite=True, test_file="absent.conll")
    assert (folder / "config.json").read_text() == earlier
    assert (folder / "checkpoint-99").exists()
    hf_reprlearn.train("quickstart", **small, overwrite=True, hidden_size=6)
    assert (folder / "notes.txt").read_text() == "mine"
    assert (folder / "config.json").read_text() != earlier
    assert not (folder / "checkpoint-99").exists()


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_a_window_past_the_encoders_positions_is_refused(kind, small, stock_folders):
    with pytest.raises(UserError, match="--max_seq_length"):
        hf_reprlearn.train("quickstart", model_name_or_path=stock_folders[kind], max_seq_length=POSITIONS + 1, **small)
