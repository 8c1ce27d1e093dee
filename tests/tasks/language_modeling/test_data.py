import gzip
import json
from itertools import groupby

import pytest
import torch
from datasets import Dataset

from hf_reprlearn import MaskingCollator, UserError, WordTokenizer, train_subword_tokenizer
from hf_reprlearn.data.documents import document_rows
from hf_reprlearn.tasks.language_modeling.causal import CausalCollator, causal_blocks, stream_order
from hf_reprlearn.tasks.language_modeling.data import (
    DocumentData,
    DocumentReader,
)
from hf_reprlearn.tasks.language_modeling.masked import masked_examples
from hf_reprlearn.tasks.language_modeling.sentences import neighbour_examples
from tests.document_support import documents, write_documents
from tests.support import write_conll

TEXTS = [["Zoë left.", "It rained, a lot."], ["Ada stayed."]]


def grouped(dataset):
    return [[row["text"] for row in rows] for _, rows in groupby(dataset, lambda row: row["document_id"])]


def read(path, **options):
    return grouped(DocumentReader(DocumentData(train_file=str(path), **options)).load_split("train"))


def rows(texts):
    return Dataset.from_list([{"text": line, "document_id": at} for at, lines in enumerate(texts) for line in lines])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.txt", "Zoë left.\nIt rained, a lot.\n\nAda stayed.".encode()),
        ("windows.TXT", "\r\nZoë left. \r\nIt rained, a lot.\r\n \r\n\r\nAda stayed.\r\n".encode("utf-8-sig")),
        ("packed.txt.gz", gzip.compress("Zoë left.\nIt rained, a lot.\n\nAda stayed.\n".encode())),
        ("rows.jsonl", "\n".join(json.dumps({"text": "\n".join(lines), "label": 1}) for lines in TEXTS).encode()),
        ("rows.csv", 'Label;Text\n1;"Zoë left.\nIt rained, a lot."\n0;Ada stayed.\n'.encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_form_of_a_file_gives_the_same_documents(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / name) == TEXTS


def test_each_file_of_a_folder_is_a_document_and_wrapped_lines_can_be_joined(tmp_path):
    (tmp_path / "a.txt").write_text("Zoë left. It\nrained, a lot.\n\n", encoding="utf-8")
    (tmp_path / "b.txt").write_text("Ada\nstayed.")
    assert read(tmp_path, join_lines=True, split_sentences=True) == TEXTS


def test_tags_are_never_learnt_as_words(tmp_path):
    assert read(write_conll(tmp_path / "data.conll"))[0][0] == "Angela Merkel visited Lisbon ."
    (tmp_path / "eng.train").write_text("EU NNP B-ORG\nrejects VBZ O\n" * 50)
    with pytest.raises(UserError, match=r"Name it \*\.conll"):
        read(tmp_path / "eng.train")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("empty.txt", b"\n \n", "has no text"), ("latin.txt", b"Zo\xeb", "--encoding"), ("a.html", b"<p>", "markup")],
)
def test_a_file_that_is_no_text_is_explained(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path / name)


def test_validation_takes_whole_documents(tmp_path):
    texts = [[f"{at} {line}" for line in lines] for at, lines in enumerate(documents(100))]
    splits = DocumentReader(DocumentData(train_file=str(write_documents(tmp_path / "a.txt", texts)))).load_splits(0)
    assert len(splits.validation) == 20
    assert sorted(grouped(splits.train) + grouped(splits.validation)) == sorted(texts)


def test_the_penn_treebank_has_its_usual_counts(data_dir):
    dataset = DocumentReader(DocumentData(dataset_name="ptb", data_dir=str(data_dir / "ptb"))).load_split("test")
    tokenizer = WordTokenizer.train(dataset["text"], characters=False, word_pattern=r"\S+")
    tokenizer.eos_token = tokenizer.sep_token
    assert sum(causal_blocks(dataset, tokenizer, 35)["length"]) == 82_430


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_causal_blocks_predict_every_token_once_and_spell_the_text(size):
    texts = [*TEXTS, ["A literal </s> stays text."]]
    tokenizer = train_subword_tokenizer(["Zoë left."], vocab_size=270, min_count=1, style="causal")
    labels = CausalCollator(tokenizer)(list(causal_blocks(rows(texts), tokenizer, size)))["labels"]
    assert tokenizer.decode(labels[labels >= 0]) == "".join("\n".join(lines) + "</s>" for lines in texts)
    assert (labels == tokenizer.eos_token_id).sum() == len(texts)


@pytest.mark.parametrize(("blocks", "streams"), [(12, 4), (14, 4), (3, 5), (5, 1)])
def test_each_row_of_a_step_follows_on_from_the_step_before(blocks, streams):
    order = list(stream_order(blocks, streams))
    assert sorted(order) == list(range(blocks))
    assert all(later == earlier + 1 for earlier, later in zip(order, order[streams:], strict=False))


@pytest.fixture(scope="module")
def masking():
    return train_subword_tokenizer(rows(documents())["text"], vocab_size=270, style="masked")


def test_masked_examples_hold_all_the_text_and_cross_no_document(masking):
    texts = documents()
    examples = masked_examples(rows(texts), masking, 40)
    decoded = masking.batch_decode(list(examples["input_ids"]), skip_special_tokens=True)
    assert " ".join(decoded) == " ".join(line for lines in texts for line in lines)
    assert max(examples["length"]) <= 40
    assert all(len({sentence.split()[0] for sentence in text.split(".")[:-1]}) == 1 for text in decoded)


def test_half_of_the_second_texts_are_random_and_say_so(masking):
    examples = masked_examples(rows([[f"{at:03}"] * 2 for at in range(400)]), masking, 13, as_pairs=True)
    pairs = [masking.decode(ids[1:-1]).split("[SEP] ") for ids in examples["input_ids"]]
    assert [int(first != second) for first, second in pairs] == list(examples["is_random_next"])
    assert 170 < sum(examples["is_random_next"]) < 230
    assert sorted(second for _, second in pairs) == [first for first, _ in pairs]


def test_masking_follows_the_papers_shares_and_is_drawn_anew(masking):
    torch.manual_seed(0)
    examples = list(masked_examples(rows(documents(1000)), masking, 64))
    batch, again = (MaskingCollator(masking)(examples) for _ in range(2))
    chosen = batch["labels"] >= 0
    shown, labels = batch["input_ids"][chosen], batch["labels"][chosen]
    assert chosen.sum() / (batch["attention_mask"].sum() - 2 * len(examples)) == pytest.approx(0.15, abs=0.005)
    assert (shown == masking.mask_token_id).float().mean() == pytest.approx(0.8, abs=0.015)
    assert (shown == labels).float().mean() == pytest.approx(0.1, abs=0.015)
    assert not torch.isin(labels, torch.tensor(masking.all_special_ids)).any()
    assert not torch.equal(again["labels"], batch["labels"])


def test_whole_word_masking_takes_all_of_a_words_tokens_or_none(masking):
    torch.manual_seed(0)
    line = "Quixotic windmills whirl unhurriedly"
    examples = list(masked_examples(rows([[line]] * 50), masking, 64))
    labels = MaskingCollator(masking, 0.5, whole_word_mask=True)(examples)["labels"]
    assert {word for row in labels for word in masking.decode(row[row >= 0]).split()} == set(line.split())


def test_masking_takes_a_tokenizers_own_padded_pairs(masking):
    encoded = masking("Quixotic", "Ada", padding="max_length", max_length=20)
    batch = MaskingCollator(masking, 0.5, whole_word_mask=True)([dict(encoded, word_ids=encoded.word_ids())])
    for name in ("attention_mask", "token_type_ids"):
        assert batch[name].tolist() == [encoded[name]]
    with pytest.raises(UserError, match="word_ids"):
        MaskingCollator(masking, whole_word_mask=True)([encoded["input_ids"]])
    with pytest.raises(UserError, match="not a probability"):
        MaskingCollator(masking, 15)


def test_a_sentences_neighbours_are_of_its_own_document():
    tokenizer = WordTokenizer.train(["a"])
    examples = neighbour_examples(rows([["a", "b", "c"], ["d"], ["e", "f"]]), tokenizer, 9)
    triples = [["".join(row[key]) for key in ("previous", "tokens", "next")] for row in examples]
    assert triples == [["", "a", "b"], ["a", "b", "c"], ["b", "c", ""], ["", "e", "f"], ["e", "f", ""]]
    with pytest.raises(UserError, match="--split_sentences"):
        neighbour_examples(rows([["a"], ["b"]]), tokenizer, 9)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Okafor paid $3.50 in the U.S. today.", "Then he left!"],
        ['"Is it so?" she asked.', '"It is."', "(So it was.)"],
        ["वह आया।", "वह गया।"],
        ["It fell in 1999 .", "2000 was calm ."],
    ],
)
def test_sentences_are_split_where_a_reader_would(sentences):
    assert [row["text"] for row in document_rows([[" ".join(sentences)]], "", False, True)] == sentences
