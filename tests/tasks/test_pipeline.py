"""What every pipeline gets from `TaskPipeline`, shown on one that is written here."""

import argparse
import os
from dataclasses import dataclass

import pytest

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.options import option
from hf_reprlearn.runtime.inputs import Inputs
from hf_reprlearn.runtime.parameters import add_parameter_flags
from hf_reprlearn.runtime.texts import in_buffers
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.writers import OutputOptions
from tests.support import recurrent_tagger
from tests.workers import command


@dataclass(frozen=True)
class LengthParameters:
    times: int = option("Multiply by this.", 1)
    negative: bool = False


class LengthPipeline(TaskPipeline):
    parameters_class = LengthParameters

    def run(self, items, parameters):
        for texts in in_buffers(items):
            yield from (len(text) * parameters.times * (-1) ** parameters.negative for text in texts)


@pytest.fixture
def lengths():
    return LengthPipeline(*recurrent_tagger(), task="length", device="cpu", times=2)


def test_it_takes_one_input_a_list_or_a_stream(lengths):
    assert (lengths("abc"), lengths(["a", ""]), lengths(())) == (6, [2, 0], [])
    assert next(lengths(iter(["ab"]), batch_size=8)) == 4
    assert lengths.run_single("abc", {}, {}, {}) == 6


def test_a_calls_parameters_override_the_pipelines_for_that_call(lengths):
    assert [lengths("a", times=3), lengths("a"), lengths("a", times=None)] == [3, 2, 2]
    with pytest.raises(UserError, match="Did you mean 'times'"):
        lengths("a", time=3)
    with pytest.raises(UserError, match="times needs a whole number"):
        LengthPipeline(*recurrent_tagger(), times="many")


def test_its_parameters_are_flags(lengths):
    parser = argparse.ArgumentParser(argument_default=argparse.SUPPRESS)
    add_parameter_flags(parser, LengthParameters)
    assert lengths("a", **vars(parser.parse_args(["--times", "5", "--negative"]))) == -5
    assert "Multiply by this." in parser.format_help()


@pytest.mark.parametrize(("name", "content"), [("a.txt", "abc\nd\n"), ("a.csv", "id,text\n1,abc\n2,d\n")])
def test_it_reads_and_writes_files(name, content, lengths, tmp_path):
    (tmp_path / name).write_text(content)
    assert "".join(OutputOptions().write(lengths, lengths.read(Inputs(input_file=tmp_path / name)))) == "6\n2\n"
    with pytest.raises(UserError, match="no --output_format csv, only json"):
        OutputOptions("csv").write(lengths, [])


def test_the_inputs_before_a_refused_one_are_answered(lengths):
    results = lengths(iter(["a", "bc", None, "d"]))
    assert [next(results), next(results)] == [2, 4]
    with pytest.raises(UserError, match="got None"):
        next(results)


def test_write_predictions_writes_what_the_command_prints_for_a_task_without_annotations(translator, tmp_path):
    (table := tmp_path / "in.csv").write_text("id,source\n1,big dog\n2,cat\n")
    hf_reprlearn.write_predictions(translator[0], tmp_path / "out.jsonl", input_file=table)
    printed = command("predict", translator[0], "big dog", "cat")[1]
    assert (tmp_path / "out.jsonl").read_text() == printed
    assert printed.count("translation_text") == 2


def test_the_command_refuses_another_tasks_flag_and_leaves_the_environment_alone(trained):
    before = dict(os.environ)
    assert command("predict", trained[0], "Ada")[0] == 0
    assert dict(os.environ) == before
    status, _, error = command("predict", trained[0], "Ada", "--num_beams", 2)
    assert (status, "has no 'num_beams'" in error) == (2, True)
