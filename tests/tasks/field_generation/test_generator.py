import json
import math

import pytest
import torch
import transformers
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import UserError
from tests.field_support import FIELDS, WORDS, news
from tests.text_support import write_table
from tests.workers import command

END = "<|endoffield|>"


@pytest.fixture(scope="module")
def writer(generator):
    return hf_reprlearn.pipeline(model=generator)


def test_perplexities_are_those_of_plain_transformers(generator):
    model = transformers.GPT2LMHeadModel.from_pretrained(generator)
    tokenizer = transformers.AutoTokenizer.from_pretrained(generator)
    rows = [*news(5, seed=2), {"topic": None, "headline": "goal", "body": "team team"}]
    scores = hf_reprlearn.evaluate(generator, Dataset.from_list(rows))
    for name in FIELDS:
        for key, has_others in (("perplexity", True), ("perplexity_alone", False)):
            total = count = 0
            for row in (row for row in rows if row[name]):
                others = [f"{each}: {row[each]}{END}" for each in FIELDS if has_others and each != name and row[each]]
                prompt, text = tokenizer(["".join(others) + f"{name}:", f" {row[name]}{END}"])["input_ids"]
                loss = model(torch.tensor([prompt + text]), labels=torch.tensor([[-100] * len(prompt) + text])).loss
                total, count = total + loss.item() * len(text), count + len(text)
            assert scores["fields"][name][key] == pytest.approx(math.exp(total / count), rel=1e-4)
            assert scores["fields"][name]["tokens"] == count
        assert scores["fields"][name]["perplexity"] < scores["fields"][name]["perplexity_alone"]
    assert scores["tokens"] == sum(own["tokens"] for own in scores["fields"].values())


def test_a_long_body_is_scored_whole_unless_it_is_truncated(generator):
    data = Dataset.from_list([{"title": "goal", "body": " ".join(["team"] * 200)}])
    whole, cut = (
        hf_reprlearn.evaluate(generator, data, field_names=["headline=title"], truncation=each)["fields"]
        for each in (None, True)
    )
    assert (whole["body"]["tokens"], whole["headline"]["tokens"], "topic" in whole) == (201, 2, False)
    assert cut["body"]["tokens"] < 32


def test_any_field_is_written_from_the_others_and_stops_at_its_end(writer):
    rows = news(12, seed=3)
    for found, row in zip(writer(rows, field="topic", do_sample=False), rows, strict=True):
        assert found == {"field": "topic", "generated_text": row["topic"], "finished": True}
    assert writer("bank price share bank bank", field="topic", do_sample=False)["generated_text"] == "money"
    torch.manual_seed(0)
    bodies = writer([{"topic": "sport"}] * 20)
    words = [word for found in bodies for word in found["generated_text"].split()]
    assert sum(word in WORDS["sport"] for word in words) > 0.9 * len(words) > 50
    assert sum(found["finished"] for found in bodies) > 15


def test_a_batch_writes_what_plain_transformers_writes_for_each(generator, writer):
    stock, search = transformers.pipeline("text-generation", generator), {"do_sample": False, "max_new_tokens": 6}
    rows = [{"headline": "goal team coach match", "topic": "sport"}, {"headline": "bank"}, {}]
    prompts = [f"topic: sport{END}headline: goal team coach match{END}body:", f"headline: bank{END}body:", "body:"]
    expected = [stock(prompt, return_full_text=False, **search)[0]["generated_text"].strip() for prompt in prompts]
    assert [found["generated_text"] for found in writer(rows, **search)] == expected
    assert len(set(expected)) > 1


def test_the_default_is_the_nucleus_and_not_the_fifty_likeliest_tokens(writer):
    torch.manual_seed(0)
    flat, narrow = ({"temperature": 100, "max_new_tokens": 1} | more for more in ({}, {"top_p": 1e-6}))
    assert len({found["generated_text"] for found in writer([{}] * 400, **flat)}) > 60
    assert len({found["generated_text"] for found in writer([{}] * 20, **narrow)}) == 1
    assert writer.model.generation_config.top_p == 0.94


def test_the_command_is_seeded_and_reads_tables_and_json(generator, tmp_path):
    rows = news(4, seed=4)
    table = write_table(tmp_path / "new.csv", [{"id": 1, "title": row["headline"], **row} for row in rows])

    def printed(seed, *inputs):
        status, out, err = command("predict", generator, *inputs, "--seed", seed, "--plain")
        assert status == 0, err
        return out

    expected = printed(1, *map(json.dumps, rows))
    assert printed(1, "--input_file", table, "--text_column_names", "headline=title") == expected
    assert printed(2, "--input_file", table) != expected


def test_a_long_context_is_cut_and_marked(writer):
    found = writer({"body": " ".join(["bank"] * 500)}, field="headline", max_new_tokens=1, do_sample=False)
    assert (found["truncated"], found["finished"]) == (True, False)


@pytest.mark.parametrize(
    ("document", "parameters", "message"),
    [
        ({"headlin": "x"}, {}, "no field 'headlin'.*Did you mean 'headline'"),
        ("x", {"field": "title"}, "no field 'title'"),
        ("x", {"given_field": "body"}, "also the field to write"),
        ("x", {"max_new_tokens": 125}, "lower --max_new_tokens"),
    ],
)
def test_wrong_requests_are_refused(writer, document, parameters, message):
    with pytest.raises(UserError, match=message):
        writer(document, **parameters)


def test_only_a_causal_model_is_trained_and_only_a_trained_one_is_run(gpt2, stock_folders, tmp_path):
    data = {"train_dataset": Dataset.from_list(news(10)), "field_names": FIELDS, "output_dir": tmp_path}
    for flags, message in [
        ({"model_name_or_path": stock_folders["bert"]}, "cannot be trained for field-generation"),
        ({"model_type": "gpt"}, "Name one: --model_name_or_path"),
        ({"model_name_or_path": gpt2, "block_size": 500}, "more than the model's window of 128"),
    ]:
        with pytest.raises(UserError, match=message):
            hf_reprlearn.train("grover/generator", **data, **flags)
    with pytest.raises(UserError, match="has learnt no fields"):
        hf_reprlearn.pipeline("field-generation", gpt2)


def test_further_training_may_bring_other_fields_and_adds_no_token(generator, writer, tmp_path):
    data = {"train_dataset": Dataset.from_list(news(20, seed=5)), "field_names": ["title=headline", "body"]}
    model = hf_reprlearn.train(
        "grover/generator", model_name_or_path=generator, output_dir=tmp_path, max_steps=1, learning_rate=0, **data
    ).model
    assert model.get_input_embeddings().weight.cpu().equal(writer.model.get_input_embeddings().weight.cpu())
    assert hf_reprlearn.pipeline(model=tmp_path).names == ["title", "body"]


def test_a_field_that_no_document_has_is_refused(gpt2, tmp_path):
    for name in FIELDS:
        data = {"train_dataset": Dataset.from_list([row | {name: " "} for row in news(10)]), "field_names": FIELDS}
        with pytest.raises(UserError, match=f"no text for the field '{name}'"):
            hf_reprlearn.train("grover/generator", model_name_or_path=gpt2, output_dir=tmp_path, **data)


def test_tables_and_their_rows_are_documents_whose_other_columns_are_left_out(writer):
    rows, search = news(4, seed=3), {"field": "topic", "do_sample": False}
    expected, data = writer(rows, **search), Dataset.from_list([row | {"id": {"a": 1}} for row in rows])
    frame = data.to_pandas()
    for table in (data, data.to_iterable_dataset(), data.data.table, frame, frame.itertuples(), [*frame.iloc]):
        assert list(writer(table, **search)) == expected
    assert writer(frame.iloc[1], **search) == writer(frame.iloc[1].rename("a"), **search) == expected[1]
    assert writer(frame.set_index("topic")["body"], **search) == writer(frame["body"].tolist(), **search)
    for unknown in (frame[["id"]], frame[["id"]].iloc[0]):
        with pytest.raises(UserError, match="has no column 'topic', only 'id'"):
            writer(unknown)


def test_a_generator_remembers_its_columns(generator, writer, tmp_path):
    rows, columns = news(20, seed=7), ["Category", "title", "text"]
    renamed = [dict(zip(columns, map(row.get, FIELDS), strict=True)) for row in rows]
    table, first, second = write_table(tmp_path / "a.csv", renamed), tmp_path / "first", tmp_path / "second"
    flags = {"train_file": table, "max_steps": 1, "learning_rate": 0, "validation_fraction": 0}
    names = [f"{name}={column}" for name, column in zip(FIELDS, columns, strict=True)]
    hf_reprlearn.train("grover/generator", model_name_or_path=generator, field_names=names, output_dir=first, **flags)
    hf_reprlearn.train("grover/generator", model_name_or_path=first, output_dir=second, **flags)

    search, again = {"do_sample": False, "max_new_tokens": 3}, hf_reprlearn.pipeline(model=second)
    expected = writer(rows, **search)
    assert again(renamed, **search) == again(Dataset.from_list(rows), **search) == expected
    status, out, err = command("predict", second, "--input_file", table, "--no-do_sample", "--max_new_tokens", 3)
    assert (status, list(map(json.loads, out.splitlines()))) == (0, expected), err
    scores = hf_reprlearn.evaluate(generator, Dataset.from_list(rows))["fields"]
    assert hf_reprlearn.evaluate(second, test_file=table)["fields"] == scores
    assert "--text_column_names topic=COLUMN" in command("predict", generator, "--input_file", table)[2]
    with pytest.raises(UserError, match="--field_names topic=COLUMN"):
        hf_reprlearn.evaluate(generator, test_file=table)
