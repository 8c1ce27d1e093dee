"""What a new task gets from `Reader` by saying only how a table becomes its examples."""

import pytest
from datasets import Dataset, Features, Value

from hf_reprlearn import UserError
from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.benchmark import Benchmark, by_name, split_files
from hf_reprlearn.data.reader import Reader
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples, fingerprints_of
from hf_reprlearn.tasks.question_answering.data import QuestionData, QuestionReader
from hf_reprlearn.tasks.registry import all_tasks
from hf_reprlearn.tasks.translation.data import ParallelData, ParallelReader
from hf_reprlearn.tasks.word_vectors.data import VectorData, VectorReader

ROWS = [{"title": f"film {number}", "stars": number / 2} for number in range(20)]


class RatingReader(Reader):
    features = Features(title=Value("string"), stars=Value("float32"))
    benchmarks = by_name(
        Benchmark(name="films", credit="Us", files=split_files("a.csv", "b.csv", "c.csv"), sizes={"train": 99})
    )

    def examples(self, table):
        return ({"title": row.cells["title"], "stars": float(row.cells["stars"])} for row in table)


def load(datasets=None, seen=NOTHING_SEEN, seed=0, **arguments):
    return RatingReader(SourceArguments(**arguments)).load_splits(seed, datasets, seen)


@pytest.fixture(autouse=True)
def in_a_folder_of_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "films").mkdir()
    for name in ("a.csv", "b.csv", "c.csv", "films/train.csv"):
        Dataset.from_list(ROWS).to_csv(name)


def test_memory_a_file_a_folder_and_the_hubs_layout_give_the_same_splits():
    loads = [load({"train": Dataset.from_list(ROWS)}), load(train_file="a.csv"), load(data_dir="films")]
    assert len({splits.digest for splits in [*loads, load(dataset_name="./films")]}) == 1
    assert loads[1].description == {
        "name": "a.csv",
        "train": {"source": "a.csv", "sentences": 18, "words": 36},
        "validation": {"source": "a.csv", "sentences": 2, "words": 4, "held_out": True},
    }


def test_a_benchmark_is_credited_and_a_part_of_it_is_marked():
    about = load(dataset_name="films", data_dir=".", max_predict_samples=3).description
    assert (about["credit"], about["train"]["sample_of"], about["test"]["sentences"]) == ("Us", 99, 3)


def test_further_training_holds_the_same_examples_out():
    first = load(train_file="a.csv")
    seen = SeenExamples(*(fingerprints_of(split, first.columns) for split in (first.train, first.validation)))
    second = load(train_file="a.csv", seed=1, seen=seen)
    assert second.validation.to_list() == first.validation.to_list()


def test_one_file_takes_only_the_options_of_reading():
    assert RatingReader.load_file("a.csv", encoding="ascii").to_list() == ROWS
    with pytest.raises(UserError, match="`max_train_samples` is no option for reading"):
        RatingReader.load_file("a.csv", max_train_samples=1)


@pytest.mark.parametrize(
    ("reader", "arguments", "row"),
    [
        (RatingReader, SourceArguments, ROWS[0]),
        (ParallelReader, ParallelData, {"source": "a", "target": "b"}),
        (QuestionReader, QuestionData, {"context": "a b", "question": "c?", "answer": "a"}),
    ],
)
def test_a_local_folder_is_not_a_hub_id(reader, arguments, row):
    for split in ("train", "validation"):
        Dataset.from_list([row]).to_json(f"corpus/{split}.jsonl")
    about = reader(arguments(dataset_name="corpus")).load_splits(0).description
    assert (about["name"], "hub_id" in about) == ("corpus", False)


def test_word_vectors_learn_from_the_text_of_any_table(tmp_path):
    (tmp_path / "tests.txt").write_text("film movie 9\nfilm tea 1\n")
    keys = {"text_column_name": "title", "test_file": "tests.txt"}
    given = VectorReader(VectorData(**keys)).load_splits(0, {"train": Dataset.from_list(ROWS)})
    assert given.description == {
        "name": "the train Dataset",
        "train": {"source": "the train Dataset", "sentences": 20, "words": 40},
        "test": {"source": "tests.txt"},
    }
    for source in ({"train_file": "a.csv"}, {"data_dir": "films"}, {"dataset_name": "films"}):
        assert VectorReader(VectorData(**keys, **source)).load_splits(0).digest == given.digest


def test_every_benchmark_is_on_the_hub_or_says_where_its_files_are():
    readers = [task.reader_class for task in all_tasks().values() if task.reader_class]
    benchmarks = [each for reader in readers for each in reader.benchmarks.values()]
    assert len(benchmarks) > 30
    assert [each.name for each in benchmarks if not (each.hub_id or each.bundled or each.published_at)] == []
