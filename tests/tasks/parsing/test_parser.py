"""Training, running, scoring, distilling and exporting a parser."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import AutoModelForDependencyParsing, ParsingCollator, UserError
from hf_reprlearn.metrics import score_conllu
from hf_reprlearn.nn.biaffine import Biaffine
from hf_reprlearn.ops.trees import reference
from hf_reprlearn.ops.trees.matrix_tree import arc_marginals
from hf_reprlearn.runtime.parsing.trees import MOST_WORDS, TreeScorer
from hf_reprlearn.runtime.word_features import lengths_of
from hf_reprlearn.tasks.parsing.collator import CHOICES, fitting_examples
from hf_reprlearn.tasks.parsing.predictor import parser_of
from tests.conformance.cases import CASES
from tests.parsing_support import is_projective, is_tree, toy_conllu, toy_text, toy_trees, tree_rows
from tests.support import SENTENCES, scramble
from tests.treebank_support import conllu
from tests.workers import command

SHAPE = {"embedding_size": 16, "char_num_filters": 4, "hidden_size": 32, "num_hidden_layers": 1}
SHAPE |= {"arc_size": 16, "relation_size": 8, "dropout": 0, "word_dropout": 0, "parser_dropout": 0}
QUICK = {"max_steps": 60, "learning_rate": 0.02, "eval_strategy": "no", "save_strategy": "no", "use_cpu": True}
TEXT = "The old dog didn't see a cat. The judge like a river."
ON_CPU = [case for case in CASES if case.name.endswith("parser-cpu")]


def written(path, content):
    path.write_text(content, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parser")
    files = {f"{name}_file": written(folder / f"{name}.conllu", toy_conllu(40, name)) for name in ("train", "test")}
    hf_reprlearn.train("ud-ewt/biaffine", output_dir=folder / "out", segmentation_by="learnt", **SHAPE | QUICK | files)
    return folder


@pytest.fixture(scope="module")
def parser(folder):
    return hf_reprlearn.pipeline(model=folder / "out", device="cpu")


@pytest.fixture(scope="module")
def random_parser():
    model, tokenizer = next(case for case in ON_CPU if case.name.startswith("bilstm")).build()
    return hf_reprlearn.pipeline(model=scramble(model).eval(), tokenizer=tokenizer)


def column(sentence, key):
    return [word[key] for word in sentence["words"]]


def test_a_biaffine_score_is_its_equation():
    layer, first, second = scramble(Biaffine(3, 2)), torch.randn(2, 4, 3), torch.randn(2, 4, 3)
    ones = [torch.cat([each, torch.ones(2, 4, 1)], 2) for each in (first, second)]
    expected = torch.einsum("bmi,kij,bnj->bmkn", ones[0], layer.weight, ones[1])
    torch.testing.assert_close(layer.all_pairs(first, second), expected)
    torch.testing.assert_close(layer(first, second), expected.diagonal(dim1=1, dim2=3).mT)


@pytest.mark.parametrize("case", ON_CPU, ids=lambda case: case.name)
def test_prediction_decodes_the_scores_that_training_sees(case):
    model, tokenizer = case.build()
    model, sentences = scramble(model).eval(), [words for words in SENTENCES if len(words) > 1]
    for words, parse in zip(sentences, parser_of(model, tokenizer)(sentences), strict=True):
        row = {"tokens": words, "heads": parse.heads, "relations": parse.relations, "tags": parse.tags}
        batch = ParsingCollator(tokenizer, model.config.labels, model.settings.tags)([row])
        with torch.no_grad():
            output = model(**batch)
        is_first = batch["labels"][..., 0] >= 0
        arcs = output.arc_logits[is_first][:, : 1 + len(words)].double().numpy()
        assert parse.heads == reference.spanning_tree(arcs)
        marginals = arc_marginals(arcs[None])[0, range(len(words)), parse.heads]
        np.testing.assert_allclose(parse.probabilities, marginals, atol=2e-3)
        assert parse.tags == [model.settings.tags[at] for at in output.tag_logits[is_first].argmax(1)]
        others = [model.config.labels[at] for at in output.logits[is_first][:, :2].argmax(1)]
        assert parse.relations == [name if head else "root" for name, head in zip(others, parse.heads, strict=True)]


def test_raw_text_gives_words_with_offsets_and_their_tree(parser):
    first, second = parser(f"  {TEXT}\n")
    assert (first["text"], second["start"], second["end"]) == (TEXT[:29], 32, len(TEXT) + 2)
    assert column(first, "word") == ["The", "old", "dog", "did", "n't", "see", "a", "cat", "."]
    assert column(first, "head") == [3, 3, 6, 6, 6, 0, 8, 6, 6]
    assert column(second, "relation") == ["det", "nsubj", "root", "det", "obj", "punct"]
    assert column(second, "upos") == ["DET", "NOUN", "VERB", "DET", "NOUN", "PUNCT"]
    assert first["multiword_tokens"] == [{"first": 4, "last": 5, "start": 14, "end": 20}]
    assert all(f"  {TEXT}"[word["start"] : word["end"]] == word["word"] for word in first["words"] + second["words"])
    assert parser(["", " \n"]) == [[], []]


def test_given_words_and_sentences_are_kept(parser):
    (sentence,) = parser(["The", "New York", "didn't", ".", "The"], is_split_into_words=True)
    assert column(sentence, "word") == ["The", "New York", "didn't", ".", "The"]
    assert [len(each["words"]) for each in parser("a . b\nc", is_split_into_words=True)] == [3, 1]
    assert [len(each["words"]) for each in parser(f"{TEXT}\n\n{TEXT}", split_into="none")] == [30]
    with pytest.raises(UserError, match="empty one"):
        parser(["a", " "], is_split_into_words=True)
    with pytest.raises(UserError, match="mst, eisner"):
        parser("a", decoding="greedy")


def test_evaluate_scores_the_conllu_that_predict_writes(folder, tmp_path):
    """The parser has not seen these words and relations, so it makes mistakes."""
    odd = conllu("1 Rain NOUN 2 nsubj", "2 fell VERB 0 root SpaceAfter=No", "3 ; PUNCT 2 punct", "4 so-so ADV 2 advmod")
    gold = written(tmp_path / "gold.conllu", odd + toy_conllu(5, 7))
    scores = hf_reprlearn.evaluate(folder / "out", test_file=gold)
    raw = written(tmp_path / "raw.txt", " ".join(["Rain fell; so-so", *map(toy_text, toy_trees(5, 7))]))
    for source, expected in ((raw, scores["raw_text"]), (gold, scores)):
        target = tmp_path / f"of-{source.stem}.conllu"
        assert command("predict", folder / "out", "--input_file", source, "--output_file", target)[0] == 0
        found = score_conllu(gold, target)
        assert 0.7 < found["las"] == expected["las"] < 1 and found["upos"] == expected["upos"]
    assert json.loads((folder / "out/results.json").read_text())["metrics"]["test"]["raw_text"]["las"] == 1


@pytest.mark.parametrize("decoding", ["mst", "eisner"])
def test_a_sentence_of_any_length_gets_one_tree_whatever_its_batch_mates(decoding, random_parser):
    texts = [" ".join(np.random.default_rng(size).choice(SENTENCES[0], size)) for size in (1, 9, 9, MOST_WORDS + 5, 2)]
    found = random_parser(texts, is_split_into_words=False, split_into="none", decoding=decoding)
    for text, (sentence,) in zip(texts, found, strict=True):
        heads = column(sentence, "head")
        assert is_tree(heads) and [name == "root" for name in column(sentence, "relation")] == [not at for at in heads]
        if len(heads) < MOST_WORDS:
            assert heads == column(random_parser(text, split_into="none", decoding=decoding)[0], "head")
            assert decoding == "mst" or is_projective(heads)
    assert decoding == "eisner" or not is_projective(column(found[3][0], "head"))


@pytest.mark.parametrize("name", ["parser", "random_parser"], ids=["learnt", "rules"])
def test_every_visible_character_lies_in_a_word(name, request):
    pieces = "dog|.| |\n|\n\n|\u200b|\t|北京|\u0301|didn’t|\x00|<b>|\xa0|😀".split("|")  # noqa: SIM905
    texts = ["".join(np.random.default_rng(seed).choice(np.array(pieces, object), 12)) for seed in range(100)]
    for text, sentences in zip(texts, request.getfixturevalue(name)(texts), strict=True):
        places = dict.fromkeys((word["start"], word["end"]) for each in sentences for word in each["words"])
        assert "".join("".join(text[a:b] for a, b in places).split()) == "".join(text.split())


def test_trees_are_drawn_with_their_words_as_text(parser, folder):
    drawn = ElementTree.fromstring(parser(["<script>", "&", "$a$"], is_split_into_words=True)._repr_html_())
    assert {"<script>", "&", "$a$", "root"} <= set(drawn.itertext())
    (axes,) = hf_reprlearn.plot("dependencies", folder / "out", TEXT).axes
    assert {"n't", "nsubj", "VERB", "river"} <= {each.get_text() for each in axes.texts}


def test_a_long_sentence_is_cut_for_training_and_loses_only_the_arcs_across_the_cut(random_parser, monkeypatch):
    tokenizer = random_parser.tokenizer
    monkeypatch.setattr(tokenizer, "model_max_length", 3 + tokenizer.num_special_tokens_to_add())
    row = {"tokens": ["the"] * 5, "heads": [2, 4, -1, 0, 4], "relations": ["next"] * 5, "tags": ["?"] * 5}
    examples = fitting_examples(Dataset.from_list([row]), tokenizer).to_list()
    labels = ParsingCollator(tokenizer, ["next"])(examples)["labels"]
    heads, relations, _ = labels[labels[..., 0] != -100].T.tolist()
    assert (len(examples), heads, relations) == (2, [2, -1, -1, 0, 1], [0, -1, -1, 0, 0])


def test_a_further_round_keeps_the_head_and_the_segmenter_and_gains_labels(folder, parser, tmp_path):
    first, *rows = tree_rows(4)
    rows.append(first | {"deprel": ["vocative", *first["deprel"][1:]], "upos": ["INTJ", *first["upos"][1:]]})
    given = {"model_name_or_path": folder / "out", "train_dataset": Dataset.from_list(rows), "output_dir": tmp_path}
    hf_reprlearn.train("ud-ewt/biaffine", **QUICK | given | {"max_steps": 1, "learning_rate": 0})
    further = hf_reprlearn.pipeline(model=tmp_path, device="cpu")
    assert further.model.config.labels == [*parser.model.config.labels, "vocative"]
    assert further.model.settings.tags == [*parser.model.settings.tags, "INTJ"]
    assert torch.equal(further.model.segmenter_weights, parser.model.segmenter_weights)
    for key in ("word", "head", "relation", "upos"):
        assert [column(each, key) for each in further(TEXT)] == [column(each, key) for each in parser(TEXT)]


@pytest.mark.parametrize(("changes", "keeps_arcs"), [({}, True), ({"arc_size": 4}, False), ({"grow": False}, False)])
def test_other_tags_or_a_new_head_leave_the_segmenter(changes, keeps_arcs, folder, parser, tmp_path):
    rows = [row | {"upos": [tag[0] for tag in row["upos"]]} for row in tree_rows(9)]
    given = {"model_name_or_path": folder / "out", "train_dataset": Dataset.from_list(rows), "output_dir": tmp_path}
    model = hf_reprlearn.build_trainer("ud-ewt/biaffine", **QUICK | given | changes).model
    assert model.settings.tags == list("ADNPV") and torch.equal(model.segmenter_weights, parser.model.segmenter_weights)
    assert torch.equal(model.parser.arcs.weight, parser.model.parser.arcs.weight) == keeps_arcs


def test_a_treebank_without_its_raw_text_teaches_no_segmenter_and_scores_none(tmp_path):
    rows = {"train_dataset": Dataset.from_list(tree_rows(1000)), "test_dataset": Dataset.from_list(tree_rows(3))}
    run = hf_reprlearn.train("ud-ewt/biaffine", output_dir=tmp_path, **SHAPE | QUICK | rows | {"max_steps": 1})
    (sentence,) = hf_reprlearn.pipeline(model=tmp_path)("Hello, (dog).")
    assert column(sentence, "word") == ["Hello", ",", "(", "dog", ")", "."]
    assert "raw_text" not in run.results["metrics"]["test"] and "Raw text" not in (tmp_path / "README.md").read_text()


def test_layout_ends_sentences_and_a_wrapped_line_does_not(parser):
    lines = ["To: dog", "Subject: cat", "- a river", "- a judge"]
    assert [each["text"] for each in parser("\n".join(lines))] == lines
    (quoted,) = parser("> a old dog see a\n> small cat.")
    assert column(quoted, "word") == [">", "a", "old", "dog", "see", "a", "small", "cat", "."]


def test_a_rule_for_sentences_can_be_saved(folder):
    saved = hf_reprlearn.pipeline(model=folder / "out", model_kwargs={"parser_settings": {"split_into": "lines"}})
    assert [each["text"] for each in saved(f"{TEXT}\ncat")] == [TEXT, "cat"]


@pytest.mark.parametrize(("space", "is_learnt"), [(" ", False), ("", True)])
def test_a_small_treebank_keeps_the_rules_if_they_fit_and_needs_no_tags(space, is_learnt, tmp_path):
    words = ["北京", "欢迎", "你们"] if is_learnt else ["Ada", "greets", "you"]
    row = {"tokens": words, "head": [2, 0, 2], "deprel": ["nsubj", "root", "obj"], "text": space.join(words)}
    given = {"train_dataset": Dataset.from_list([row] * 20), "output_dir": tmp_path, "max_steps": 1}
    model = hf_reprlearn.train("ud-ewt/biaffine", **SHAPE | QUICK | given).model
    (sentence,) = hf_reprlearn.pipeline(model=tmp_path)(row["text"])
    assert (model.segmenter_weights is not None) == is_learnt
    assert (column(sentence, "word"), column(sentence, "upos")) == (words, [None] * 3)


def test_a_dry_run_counts_relations_and_finds_a_sentence_with_two_trees(tmp_path):
    row = {"tokens": ["the", "old", "cat"], "upos": ["DET", "ADJ", "NOUN"], "deprel": ["det", "amod", "root"]}
    trees = Dataset.from_list([row | {"head": [3, 3, 0]}, row | {"head": [2, 3, 0]}])
    given = {"train_dataset": trees, "validation_fraction": 0, "max_steps": 3, "dry_run": True}
    data = hf_reprlearn.train("ud-ewt/biaffine", output_dir=tmp_path, **SHAPE | QUICK | given).results["data"]
    assert data["train"]["labels"] == {"det": 2, "amod": 2, "root": 2}
    assert data["conflicting_labels"] == {"texts": 1, "examples": ["the old cat"]}


def test_a_student_learns_from_raw_text_alone(folder, tmp_path):
    raw = written(tmp_path / "raw.txt", "\n".join(map(toy_text, toy_trees(60, 3))))
    given = {"teacher": folder / "out", "unlabeled_file": raw, "test_file": folder / "test.conllu"}
    run = hf_reprlearn.distill("ud-ewt/distilled", output_dir=tmp_path / "out", **SHAPE | QUICK | given)
    assert run.results["metrics"]["test"]["raw_text"]["las"] == run.results["distillation"]["teacher"]["score"] == 1


def test_a_students_targets_mix_the_teachers_marginals_with_the_known_heads(folder, parser, tmp_path):
    row = {"tokens": ["cat", "a", "like"], "head": [-1, 0, 1], "deprel": ["_", "root", "det"], "upos": None}
    given = {"teacher": folder / "out", "train_dataset": Dataset.from_list([row]), "teacher_weight": 0.7}
    trainer = hf_reprlearn.build_trainer("ud-ewt/distilled", output_dir=tmp_path, **SHAPE | QUICK | given)
    batch, heads = trainer.data_collator([trainer.train_dataset[0]]), np.zeros((3, 4))
    for word, choice in np.ndindex(3, CHOICES):
        heads[word, batch["teacher_choices"][0, word, 0, choice]] += batch["teacher_weights"][0, word, 0, choice].item()
    scorer, words = TreeScorer(parser.parser.arrays(), parser.parser.relations), [row["tokens"]]
    ((_, _, scores),) = scorer.arc_scores(parser.parser.features(words), lengths_of(words))
    expected = reference.marginals(scores[0].astype(float))
    expected[1:] = 0.7 * expected[1:] + 0.3 * np.eye(4)[[0, 1]]
    np.testing.assert_allclose(heads, expected, atol=1e-4)


def test_an_export_gives_the_same_trees_without_the_library(folder, parser, tmp_path):
    hf_reprlearn.export(folder / "out", out := tmp_path / "onnx")
    blocked = "import runpy, sys; sys.modules.update(torch=None, hf_reprlearn=None, numba=None, scipy=None)"
    script = (
        f"{blocked}; sys.path.insert(0, {str(out)!r}); runpy.run_path({str(out / 'predict.py')!r}, None, '__main__')"
    )
    printed = subprocess.run([sys.executable, "-c", script, TEXT], capture_output=True, check=True).stdout
    for found in (json.loads(printed), hf_reprlearn.pipeline(model=out)(TEXT)):
        for sentence, expected in zip(found, parser(TEXT), strict=True):
            assert sentence["words"] == [pytest.approx(word, abs=1e-4) for word in expected["words"]]
    as_conllu = [command("predict", model, TEXT, "--output_format", "conllu")[1] for model in (out, folder / "out")]
    assert as_conllu[0] == as_conllu[1] and "4-5\tdidn't" in as_conllu[0]


def test_decoding_can_be_changed_on_loading_and_in_scoring(folder):
    model = AutoModelForDependencyParsing.from_pretrained(folder / "out", parser_settings={"decoding": "eisner"})
    assert model.settings.decoding == "eisner" and model.segmenter_weights is not None
    assert hf_reprlearn.evaluate(folder / "out", test_file=folder / "test.conllu", decoding="eisner")["las"] == 1
    with pytest.raises(UserError, match="set in training"):
        hf_reprlearn.evaluate(folder / "out", test_file=folder / "test.conllu", arc_size=3)
