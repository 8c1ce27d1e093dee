"""The exported folder: its script, the commands that take it, and what is refused."""

import gzip
import json
import shutil
import subprocess
import sys

import onnx
import pytest
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoModelForTokenClassification

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.exporting import check, decoders
from hf_reprlearn.nn import CRF
from hf_reprlearn.runtime.entities import Tagged
from hf_reprlearn.tasks.tagging.export_plan import compare_tags
from hf_reprlearn.text.ngrams import NgramRule
from tests.export_support import annotation, task
from tests.exporting import traces
from tests.exporting.test_graphs import BUILDERS, LABELLED, TAGS, assert_alike, assert_exports, texts
from tests.loopback_hub import Repo
from tests.support import LABELS, ROWS, SENTENCES, recurrent_tagger, save_stock, scramble, write_conll
from tests.text_support import labelled_rows, learn, write_table
from tests.workers import command

TEXT = "Angela Merkel visited Lisbon."
SPELLING = {"text/characters", "text/templates", "text/ngrams", "tokenization/pieces"}
RECORDS = [{"text": TEXT}, {"text": '"Zoë" thanked Ada'}]
INPUT_FILES = {
    "lines.txt.gz": [f"{TEXT}\nZoë thanked Ada\n"],
    "excel.csv": [f'Title\r\nid;text\r\n1;{TEXT}\r\n2;"Zoë; and\nAda"\r\n', "--encoding", "cp1252"],
    "unquoted.tsv": [f'index\tsentence\n0\t{TEXT}\n1\t"Zoë" thanked Ada\n'],
    "named.dat": [f"body|id\n{TEXT}|1\nAda|2\n", "--text_column_names", "body"],
    "records.jsonl": ["\n".join(map(json.dumps, RECORDS))],
    "array.json": [json.dumps(RECORDS, indent=1)],
    "label_studio.json": [json.dumps([task(each["text"], annotation([])) for each in RECORDS])],
    "label_studio_min.json": [json.dumps([each | {"annotator": 1, "annotation_id": 1} for each in RECORDS])],
}
# Runs a script as if nothing else were installed.
ALONE = """
import runpy, sys
known = {*sys.stdlib_module_names, "numpy", "onnxruntime", "tokenizers", "reprlearn_runtime"}
class Only:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] not in known:
            raise ImportError(name)
sys.meta_path.insert(0, Only())
sys.argv = sys.argv[1:]
sys.path.insert(0, sys.argv[0].removesuffix("predict.py"))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(scope="module")
def tagger(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagger")
    with traces.remembered():
        status, out, err = command("export", trained[0], "--output_dir", folder)
    assert (status, json.loads(out)["check"]["same_tags"]) == (0, 1), err
    return folder


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    root = tmp_path_factory.mktemp("classifier")
    learn("glue/dan", "single", root / "torch", embedding_size=16, word_vectors=None)
    hf_reprlearn.export(root / "torch", root / "onnx")
    return root


def script(folder, *argv, status=0, stdin=""):
    arguments = [sys.executable, "-c", ALONE, folder / "predict.py", *argv]
    done = subprocess.run(arguments, input=stdin, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == status, done.stderr
    return done.stderr if status else lines(done.stdout)


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def test_the_script_tags_as_the_command_does_without_torch(tagger, trained, tmp_path):
    (path := tmp_path / "in.txt").write_text("\r\n".join([TEXT, *texts()]), encoding="utf-8-sig")
    for flags in (["--input_file", path], [TEXT, "", "--aggregation_strategy", "none", "--ignore_labels"]):
        expected = lines(command("predict", trained[0], *flags)[1])
        assert expected[0]
        assert_alike(script(tagger, *flags), expected)
        assert_alike(lines(command("predict", tagger, *flags)[1]), expected)
    assert script(tagger, stdin="Paris thanked Ada\n")[0][1]["word"] == "Ada"
    assert "takes aggregation_strategy" in script(tagger, TEXT, "--top_k", "2", status=2)


def test_the_script_takes_a_name_list_and_needs_regex_only_for_patterns(tagger, trained, tmp_path):
    (names := tmp_path / "names.csv").write_text("Merkel,LOC\nvisited,VERB\n")
    found = script(tagger, TEXT, "--names_file", names)
    assert [(each["word"], each["entity_group"]) for each in found[0][1:3]] == [("Merkel", "LOC"), ("visited", "VERB")]
    assert_alike(found, lines(command("predict", trained[0], TEXT, "--names_file", names)[1]))
    names.write_text("regex,type\n[0-9]+,ID\n")
    assert "pip install regex" in script(tagger, TEXT, "--names_file", names, status=2)


def modules_of(folder):
    package = folder / "reprlearn_runtime"
    return {path.relative_to(package).with_suffix("").as_posix() for path in package.rglob("[!_]*.py")}


def test_an_export_carries_only_its_own_tasks_code(tagger, classifier):
    of_tagger, of_classifier = modules_of(tagger), modules_of(classifier / "onnx")
    assert {"runtime/entities", "text/schemes"} <= of_tagger - of_classifier
    assert "runtime/classes" in of_classifier - of_tagger
    assert not [name for name in of_tagger | of_classifier if name.startswith(("tasks/", "data/", "commands/"))]


def test_an_export_carries_only_the_readers_and_the_spelling_that_it_runs(tagger, classifier):
    readers = {
        "files",
        "registry",
        "table",
        "delimited",
        "dialect",
        "headerless",
        "json",
        "archives",
        "bad_rows",
        "formula_guard",
        "kinds",
        "columns",
        "text_layout",
        "texts",
    }
    of_names = {"name_files", "token_patterns"}
    for folder, spelling, more in ((tagger, {"text/characters"}, of_names), (classifier / "onnx", set(), set())):
        modules = modules_of(folder)
        assert {name.removeprefix("formats/") for name in modules if name.startswith("formats/")} == readers | more
        assert modules & SPELLING == spelling


@pytest.mark.parametrize("module", ["text/templates", "text/ngrams"])
def test_an_export_predicts_as_before_and_carries_the_spelling_that_its_tokenizer_uses(module, tmp_path):
    if module == "text/templates":
        tokenizer = hf_reprlearn.WordTokenizer.train(SENTENCES, characters=False)
        model = hf_reprlearn.FeatureCrfForTokenClassification.for_corpus(tokenizer, ROWS, LABELS)
    else:
        tokenizer = hf_reprlearn.WordTokenizer.train(SENTENCES, characters=False, ngrams=NgramRule(2, 3, 50))
        config = hf_reprlearn.DanConfig.for_tokenizer(tokenizer, embedding_size=8, **LABELLED)
        model = AutoModelForSequenceClassification.from_config(config)
    assert_exports(scramble(model), tmp_path, tokenizer=tokenizer)
    assert modules_of(tmp_path) & SPELLING == {module}
    assert_alike(script(tmp_path, "Quixotic Paris"), lines(command("predict", tmp_path, "Quixotic Paris")[1]))


@pytest.mark.parametrize("name", INPUT_FILES)
def test_the_script_reads_every_input_file_as_the_command_does(name, tagger, trained, classifier, tmp_path):
    content, *flags = INPUT_FILES[name]
    data = content.encode("cp1252" if "cp1252" in flags else "utf-8")
    (path := tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    for original, exported in ((trained[0], tagger), (classifier / "torch", classifier / "onnx")):
        expected = lines(command("predict", original, "--input_file", path, *flags)[1])
        assert len(expected) == 2
        assert_alike(script(exported, "--input_file", path, *flags), expected)


def test_the_script_reads_a_classifiers_table(classifier, tmp_path):
    table = write_table(tmp_path / "in.csv", labelled_rows("single", 9))
    expected = lines(command("predict", classifier / "torch", "--input_file", table, "--top_k", 2)[1])
    assert len(expected) == 9
    assert_alike(script(classifier / "onnx", "--input_file", table, "--top_k", "2"), expected)
    assert "save it as CSV" in script(classifier / "onnx", "--input_file", tmp_path / "in.parquet", status=2)
    assert hf_reprlearn.evaluate(classifier / "onnx", test_file=table) == hf_reprlearn.evaluate(
        classifier / "torch", test_file=table
    )
    with pytest.raises(UserError, match="Export its original with --task sentence-similarity"):
        hf_reprlearn.embed(classifier / "onnx", "cat")


def test_an_encoder_in_eight_bits_gives_cosines_and_vectors(classifier, tmp_path):
    hf_reprlearn.export(classifier / "torch", tmp_path, task="sentence-similarity", int8=True)
    assert onnx.TensorProto.UINT8 in {each.data_type for each in onnx.load(tmp_path / "model.onnx").graph.initializer}
    pair = [row["text"] for row in labelled_rows("single", 2)]
    (cosine,), (vector,) = script(tmp_path, *pair), script(tmp_path, pair[0], "--embed")
    original = hf_reprlearn.pipeline("sentence-similarity", classifier / "torch")
    assert cosine == pytest.approx(original([pair])[0], abs=0.03)
    assert vector == pytest.approx(hf_reprlearn.embed(classifier / "torch", pair[0]).tolist(), abs=0.03)


def test_evaluation_agrees_with_and_without_the_document(tagger, trained, tmp_path):
    data = write_conll(tmp_path / "test.conll", ROWS * 40)
    for context in (False, True):
        found, expected = (
            hf_reprlearn.evaluate(model, test_file=data, document_context=context) for model in (tagger, trained[0])
        )
        assert found == expected
    long = " ".join(map(" ".join, SENTENCES * 60))
    assert_alike(hf_reprlearn.pipeline(model=tagger)(long), hf_reprlearn.pipeline(model=trained[0])(long))


def test_the_folder_is_valid_and_names_no_path(tagger, trained):
    onnx.checker.check_model(tagger / "model.onnx", full_check=True)
    for path in filter(lambda path: path.is_file() and path.suffix != ".pyc", tagger.rglob("*")):
        for place in (trained[0].parent, sys.prefix, hf_reprlearn.__path__[0]):
            assert str(place).encode() not in path.read_bytes(), path


@pytest.mark.parametrize(("tag", "is_well_formed"), [("B-PER", True), ("I-PER", False)])
def test_the_check_takes_any_of_the_paths_that_tie(tag, is_well_formed):
    model, tokenizer = recurrent_tagger()
    for weights in model.parameters():
        weights.data.zero_()
    original = hf_reprlearn.Tagger(model, tokenizer)

    def tag_all(sentences, probabilities):
        marginals = (original.distributions([words])[1][:, LABELS.index(tag)] for words in sentences)
        return [Tagged([tag] * len(own), own.tolist()) for own in marginals]

    report = compare_tags(original, tag_all, [TEXT, "Rain"])
    assert report["same_tags"] == 0
    assert (check.fault_in(report, is_int8=False) is None) == is_well_formed


def test_a_graph_that_differs_is_not_kept(tmp_path, monkeypatch):
    config, tokenizer = BUILDERS["elman-on-words"]()
    config.update(TAGS)
    unconstrained = decoders.decoder_graph(CRF(len(LABELS)), len(LABELS))
    monkeypatch.setattr(decoders, "decoder_graph", lambda *_: unconstrained)
    with pytest.raises(UserError, match="the graph differs from it"):
        hf_reprlearn.export(AutoModelForTokenClassification.from_config(config), tmp_path, tokenizer=tokenizer)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("variant", "message"), [("elmo", "reprlearn-elmo model.*ELMo"), ("on-bert", "frozen")])
def test_an_encoder_without_operators_is_refused_by_name(variant, message, tmp_path):
    config, tokenizer = BUILDERS[variant]()
    config.update(TAGS)
    with pytest.raises(UserError, match=message):
        hf_reprlearn.export(AutoModelForTokenClassification.from_config(config), tmp_path / "out", tokenizer=tokenizer)
    assert not (tmp_path / "out").exists()


def test_a_task_that_no_format_has_is_refused_with_the_way_out(trained, tmp_path):
    vectors = hf_reprlearn.load_vectors(trained[0])
    with pytest.raises(UserError, match=r"cannot be exported\. `reprlearn convert --output_file` writes its vectors"):
        hf_reprlearn.export(vectors.model, tmp_path / "out", tokenizer=vectors.tokenizer)
    masked = save_stock("bert", tmp_path / "bert", AutoModelForMaskedLM)
    with pytest.raises(UserError, match=r"Models for .*token-classification.* can: add --task sentence-similarity"):
        hf_reprlearn.export(masked, tmp_path / "out")
    with pytest.raises(UserError, match=r"--task fill-mask cannot be exported\. Choose from"):
        hf_reprlearn.export(masked, tmp_path / "out", task="fill-mask")


def test_mistakes_are_named(tagger, trained, translator, tmp_path):
    with pytest.raises(UserError, match="a reprlearn-seq2seq model for translation, cannot be exported"):
        hf_reprlearn.export(translator[0], tmp_path)
    with pytest.raises(UserError, match="pass --overwrite"):
        hf_reprlearn.export(trained[0], tagger)
    with pytest.raises(UserError, match=r"not empty. Name another folder\.$"):
        hf_reprlearn.export(trained[0], trained[0], overwrite=True)
    with pytest.raises(UserError, match="is an exported model"):
        hf_reprlearn.distill("quickstart", teacher=tagger, output_dir=tmp_path)
    for name in ("model.onnx", "tokenizer.json", "export.json"):
        broken = shutil.copytree(tagger, tmp_path / name)
        (broken / name).write_bytes((tagger / name).read_bytes()[:100])
        with pytest.raises(UserError, match=f"{name} is missing or damaged"):
            hf_reprlearn.pipeline(model=broken)


def test_push_puts_an_export_beside_its_model(tagger, trained, loopback_hub, tmp_path):
    folder = shutil.copytree(tagger, tmp_path / "export")
    (folder / "private.txt").write_text("private")
    for source in (trained[0], folder):
        status, _, err = loopback_hub.client(command, "push", source, "ner")
        assert status == 0, err
    files = loopback_hub.repos["tester/ner"].branches["main"]
    assert {"model.safetensors", "README.md", "onnx/model.onnx", "onnx/predict.py"} <= files.keys()
    assert "onnx/private.txt" not in files
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert script(tmp_path / "onnx", TEXT)[0][0]["word"] == "Angela Merkel"
    assert loopback_hub.client(command, "push", trained[0], "ner")[0] == 0
    assert "onnx/model.onnx" in files
    for part in recurrent_tagger():
        part.save_pretrained(tmp_path / "other")
    assert "onnx/ is of the earlier weights" in loopback_hub.client(command, "push", tmp_path / "other", "ner")[2]
    assert not any(name.startswith("onnx/") for name in files)


def test_an_export_goes_to_a_public_repo_as_its_model_would(tagger, trained, loopback_hub, tmp_path):
    def push(source, *flags):
        return loopback_hub.client(command, "push", source, "tester/open", *flags)

    loopback_hub.repos["tester/open"] = repo = Repo()
    assert "Pass --public" in push(tagger)[2]
    hf_reprlearn.train("quickstart", output_dir=tmp_path / "model", max_steps=2)
    hf_reprlearn.export(tmp_path / "model", tmp_path / "export")
    assert push(tmp_path / "model")[0] == push(tmp_path / "export")[0] == 0
    assert "Pass --public" in push(tagger)[2]
    assert repo.commits == 2
    assert "other weights than those in tester/open" in push(tagger, "--public")[2]
    assert push(trained[0], "--public")[0] == push(tagger, "--public")[0] == 0


def test_an_export_is_pushed_privately_and_without_bookkeeping(tagger, loopback_hub, tmp_path):
    folder = shutil.copytree(tagger, tmp_path / "export")
    (folder / "_reprlearn").mkdir(exist_ok=True)
    (folder / "_reprlearn/seen").write_text("private")
    settings = json.loads((folder / "export.json").read_bytes())
    (folder / "export.json").write_text(json.dumps(settings | {"files": [*settings["files"], "_reprlearn/seen"]}))
    assert loopback_hub.client(command, "push", folder, "ner")[0] == 0
    repo = loopback_hub.repos["tester/ner"]
    assert repo.private
    assert not any("_reprlearn/" in name for name in repo.branches["main"])
