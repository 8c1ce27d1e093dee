"""Every public name documents its arguments and its result, and the examples in the docstrings run."""

import dataclasses
import doctest
import inspect
import json
import re
import typing

import pytest

import hf_reprlearn
from hf_reprlearn.modeling.versions import CausalLMOutputWithPast, Seq2SeqLMOutput
from tests.docs.examples import ROOT, Files
from tests.docs.public import CLASSES, FUNCTIONS, METHODS, PIPELINES, USER_METHODS, is_ours, own_bases
from tests.exporting import traces
from tests.field_support import news
from tests.support import ROWS, save_stock, write_conll

WAYS_IN = [
    *("train", "distill", "sweep", "build_trainer", "compare", "predict", "write_predictions", "pipeline", "evaluate"),
    *("embed", "most_similar", "sample", "rerank", "probe", "plot", "convert", "export", "push"),
    *("load_corpus", "load_vectors", "imitate", "CRF", "Tagger", "WordTokenizer.train"),
    *("ReprlearnConfig.for_tokenizer", "CompositePreTrainedModel.from_encoder_pretrained"),
]
WITH_EXAMPLES = {each.__qualname__: each for each in (*CLASSES, *FUNCTIONS, *METHODS) if ">>>" in (each.__doc__ or "")}
_REBUILT = (CausalLMOutputWithPast, Seq2SeqLMOutput)  # stock outputs, which we copy for some releases of transformers


def section(owner, *titles):
    """The text under these titles in the object's own docstring."""
    pattern = rf"^(?:{'|'.join(titles)}):\n((?:    .*\n)+)"
    return "".join(re.findall(pattern, inspect.cleandoc(owner.__doc__ or "") + "\n", re.MULTILINE))


def entries(owner, *titles):
    """The names that these sections describe. A line that neither begins an entry nor is indented comes whole."""
    lines = [line[4:] for line in section(owner, *titles).splitlines() if not line.startswith(" " * 8)]
    return [re.sub(r"^\*{0,2}(\w+)(?: \(.+?\))?: \S.*", r"\1", line) for line in lines]


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]


def fields(cls):
    if dataclasses.is_dataclass(cls):
        return {field.name for field in dataclasses.fields(cls)}
    return set(getattr(cls, "_fields", ()))


def records():
    """The configs and other dataclasses or named tuples that are public, are returned, or hold a head's settings."""
    found = [*CLASSES, *(getattr(cls, "settings_class", None) for cls in CLASSES)]
    for function in (*FUNCTIONS, *METHODS):
        returned = inspect.signature(function).return_annotation
        found += [returned, *typing.get_args(returned)]
    return {cls for cls in found if inspect.isclass(cls) and is_ours(cls) and fields(cls)}


def test_every_public_name_has_a_summary():
    public = (*CLASSES, *PIPELINES, *FUNCTIONS, *METHODS)
    assert [each.__qualname__ for each in public if not (each.__doc__ or "").partition("\n")[0]] == []
    assert {method.__name__ for method in METHODS} == USER_METHODS


def test_functions_and_methods_document_exactly_their_arguments():
    documented = {each: entries(each, "Args") for each in (*FUNCTIONS, *METHODS)}
    assert documented == {each: parameters(each) for each in documented}


def test_functions_and_methods_say_what_they_return():
    def is_wrong(function):
        returns = inspect.signature(function).return_annotation not in (None, typing.NoReturn)
        return returns != bool(section(function, "Returns", "Yields"))

    assert [each.__qualname__ for each in (*FUNCTIONS, *METHODS) if is_wrong(each)] == []


def test_every_forward_gives_the_shapes_of_its_inputs_and_its_result():
    forwards = [method for method in METHODS if method.__name__ == "forward"]
    lacking = [
        (each.__qualname__, title)
        for each in forwards
        for title in ("Args", "Returns")
        if not re.search(r"`\(\w+,.*\)`", section(each, title))
    ]
    assert len(forwards) > 25
    assert lacking == []


def test_constructors_are_documented_by_the_class_that_defines_them():
    owners = {next(base for base in cls.__mro__ if "__init__" in vars(base)) for cls in CLASSES if not fields(cls)}
    documented = {cls: entries(cls, "Args") for cls in owners if is_ours(cls)}
    assert documented == {cls: parameters(cls.__init__) for cls in documented}


def test_every_field_is_documented_by_its_class_or_a_base():
    missing, unknown = {}, {}
    for cls in records():
        stock = set().union(*(fields(base) for base in cls.__mro__ if not is_ours(base) or base in _REBUILT))
        described = {name for base in own_bases(cls) for name in entries(base, "Args", "Attributes")}
        missing[cls] = fields(cls) - stock - described
        unknown[cls] = {name for base in own_bases(cls) for name in entries(base, "Args")} - fields(cls)
        unknown[cls] |= {name for name in described - fields(cls) if not hasattr(cls, name)}
    assert {hf_reprlearn.RecurrentConfig, hf_reprlearn.KlAnnealing} <= missing.keys()
    assert {cls: names for cls, names in missing.items() if names} == {}
    assert {cls: names for cls, names in unknown.items() if names} == {}


def test_pipelines_document_exactly_their_parameters():
    def accepted(cls):
        of_constructor = set(parameters(cls.__init__)) - {"model", "tokenizer", "args", "arguments", "options"}
        return fields(cls.parameters_class) | of_constructor

    assert {cls: set(entries(cls, "Keyword Args")) for cls in PIPELINES} == {cls: accepted(cls) for cls in PIPELINES}


def test_every_way_in_has_an_example():
    assert [name for name in WAYS_IN if name not in WITH_EXAMPLES] == []


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_prints_what_it_shows(name, trained, tmp_path, monkeypatch):
    stored = ROOT / "tests/stored/format-1"
    makers = {
        "my-tagger": trained[0],
        "my-translator": stored / "TransformerForTranslation-transformer",
        "my-vae": stored / "MlpForAutoencoding-mlp-vae",
        "my-generator": ROOT / "tests/stored/format-1-later/field-generator",
        "news.jsonl": lambda path: path.write_text("".join(f"{json.dumps(row)}\n" for row in news(10))),
        "my-bert": lambda path: save_stock("bert", path),
        "train.conll": lambda path: write_conll(path, ROWS * 4),
        "test.conll": write_conll,
        "vectors.txt": lambda path: path.write_text("king 1 2 0\nqueen 1 0 2\nman 0 1 0\nwoman 0 0 1\n"),
    }
    text = WITH_EXAMPLES[name].__doc__
    monkeypatch.chdir(tmp_path)
    Files(makers).provide(text)
    example = doctest.DocTestParser().get_doctest(text, {"hf_reprlearn": hf_reprlearn}, name, None, 0)
    report = []
    with traces.remembered():
        result = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert result.attempted and not result.failed, "".join(report)
