"""Answers in any script and typography, with a tokenizer of each family."""

import functools
import itertools
import random
import unicodedata
from types import SimpleNamespace

import pytest
import regex
import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoModelForQuestionAnswering, PreTrainedConfig, TokenizersBackend

import hf_reprlearn
from hf_reprlearn import BidafConfig, BidafForQuestionAnswering, WordTokenizer
from hf_reprlearn.metrics.answers import character_f1
from hf_reprlearn.tasks.question_answering.data import QuestionData, QuestionReader
from hf_reprlearn.tasks.question_answering.predictor import Settings, read
from hf_reprlearn.tasks.question_answering.reach import answer_cuts
from hf_reprlearn.text.splitting import Splitting
from tests.question_support import TINY
from tests.support import scramble, stock_config

STOCK = ["wordpiece", "bytes", "bytes_in_sequence", "sentencepiece"]
FAMILIES = [*STOCK, "words"]

# A passage, the characters whose tokens the model points at, and the answer.
POINTED = [
    ('He runs the bakery in "Graz."', "az", "Graz"),
    ("It opened in 2010. Then it closed", "10", "2010"),
    ("Zoe\u0308 and Mer\u00adkel\u200b left", "kel", "Mer\u00adkel"),
    ("Zoe\u0308 and Mer\u00adkel\u200b left", "Z", "Zoe\u0308"),
    ("山田さんは去年の春に札幌へ引っ越した", "札幌", "札幌"),
    ("王明在北京工作。", "北京", "北京"),
    ("그는 서울에서 일한다", "서울", "서울"),
    ("เขาไปที่เชียงใหม่แล้ว", "เชียงใหม", "เชียงใหม่"),
]
TEXTS = [text for text, _, _ in POINTED]


@functools.cache
def tokenizer_of(family):
    """Most tokens are one character, or one byte."""
    letters = sorted(set("".join(TEXTS)) - {" "})
    if family == "words":
        return WordTokenizer.train(TEXTS)
    if family == "wordpiece":
        tokens = ["<s>", "<pad>", "<unk>", *letters, *(f"##{letter}" for letter in letters)]
        backend = Tokenizer(models.WordPiece({token: at for at, token in enumerate(tokens)}, unk_token="<unk>"))
        backend.normalizer = normalizers.BertNormalizer(lowercase=False)
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    elif family == "sentencepiece":
        pieces = ["<s>", "<pad>", "<unk>", "▁", "▁2010.", "札幌", *letters]
        backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
        backend.normalizer = normalizers.NFKC()
        backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    else:
        backend, level = Tokenizer(models.BPE()), pre_tokenizers.ByteLevel(add_prefix_space=False)
        digits = pre_tokenizers.Digits(individual_digits=True)
        backend.pre_tokenizer = level if family == "bytes" else pre_tokenizers.Sequence([digits, level])
        options = {"special_tokens": ["<s>", "<pad>", "<unk>"], "initial_alphabet": level.alphabet()}
        backend.train_from_iterator(TEXTS[:4], trainers.BpeTrainer(vocab_size=275, show_progress=False, **options))
    template = processors.TemplateProcessing("<s> $A", "<s> $A <s> $B", [("<s>", 0)])
    backend.post_processor = processors.Sequence([processors.ByteLevel(trim_offsets=family == "bytes"), template])
    names = {"cls_token": "<s>", "pad_token": "<pad>", "unk_token": "<unk>"}
    return TokenizersBackend(tokenizer_object=backend, model_max_length=256, **names)


class Pointer(torch.nn.Module):
    """A reader whose logits are a function of the batch's shape."""

    config, device = PreTrainedConfig(), torch.device("cpu")

    def __init__(self, logits):
        super().__init__()
        self.logits = logits

    def forward(self, input_ids, **_):
        starts, ends = self.logits(*input_ids.shape)
        return SimpleNamespace(start_logits=starts, end_logits=ends)


def answers(family, context, logits, **settings):
    settings = Settings(**settings)
    (found,) = read(Pointer(logits), tokenizer_of(family), [{"question": "in", "context": context}], settings)
    return found.answers(settings)


@pytest.mark.parametrize("family", STOCK)
@pytest.mark.parametrize(("context", "pointed", "expected"), POINTED)
def test_an_answer_is_widened_to_its_word_and_no_further(family, context, pointed, expected):
    encoding, start = tokenizer_of(family)("in", context).encodings[0], context.index(pointed)
    tokens = [
        at
        for at, (side, (a, b)) in enumerate(zip(encoding.sequence_ids, encoding.offsets, strict=True))
        if side == 1 and b > start and a < start + len(pointed)
    ]
    peaks = 9 * torch.eye(len(encoding))[[tokens[0], tokens[-1]], None]
    assert answers(family, context, lambda *_: peaks, max_answer_len=40)[0].answer == expected


@pytest.mark.parametrize("family", FAMILIES)
def test_answers_are_distinct_whole_characters_of_any_passage(family):
    parts = [
        *"".join(TEXTS),
        *"  \n\t\u00a0\u3000\u200b\u00ad\ufeff“”’½ﬁ",
        "\r\n",
        "👩‍🔬",
        "🇦🇹",
        "e\u0301",
        "\u1109\u1165",
    ]
    generator = random.Random(0)
    torch.manual_seed(0)
    for _ in range(30):
        context = "".join(generator.choices([part for part in parts if unicodedata.category(part[0]) != "Mn"], k=30))
        edges = {0, *(match.end() for match in regex.finditer(r"\X", context))}
        settings = {"top_k": 8, "max_seq_len": 24, "align_to_words": generator.random() < 0.5}
        found = answers(family, context, lambda *shape: torch.randn(2, *shape), **settings)
        assert len({(each.start, each.end) for each in found}) == 8
        for _, start, end, answer in found:
            assert context[start:end] == answer == answer.strip().strip("\u200b\u00ad\ufeff") != ""
            assert {start, end} <= edges


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("top_k", [3, 5, 6, 9])
def test_top_k_gives_so_many_answers_if_the_passage_has_them(family, top_k):
    words = ["bakerybakerybakery", "in", "Graz"]
    found = answers(
        family, " ".join(words), lambda *shape: -torch.arange(float(shape[1])).expand(2, *shape), top_k=top_k
    )
    every = {" ".join(words[first:last]) for first, last in itertools.combinations(range(4), 2)}
    assert len({each.answer for each in found} & every) == len(found) == min(top_k, len(every))
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)


@pytest.fixture(scope="module")
def bidaf():
    tokenizer = WordTokenizer.train([*TEXTS, 'Zoë\'s café said "no" to Müller - twice'])
    torch.manual_seed(0)
    config = BidafConfig.for_tokenizer(
        tokenizer, embedding_size=8, char_num_filters=4, hidden_size=8, exact_match_feature=True
    )
    return hf_reprlearn.pipeline(model=scramble(BidafForQuestionAnswering(config)), tokenizer=tokenizer)


def test_typography_does_not_change_the_answers_of_our_tokenizer(bidaf):
    generator = random.Random(0)
    words = ["Zoë's", "café", '"no"', "Müller-Stiftung", "don't", "서울에서", "札幌が", "Graz.", "U.S."]
    variants = {'"': "“”", "'": "’", "-": "‐"}

    def dressed(text):
        marked = (generator.choice(variants.get(each, each)) + generator.choice([""] * 9 + [*marks]) for each in text)
        return unicodedata.normalize(generator.choice(["NFC", "NFD"]), "".join(marked))

    def undressed(text):
        return unicodedata.normalize("NFC", text.translate(str.maketrans("“”’‐", '""\'-', marks)))

    marks = "\u00ad\u200b\u200e\ufeff"
    rows = [{"question": generator.choice(words), "context": " ".join(generator.sample(words, 6))} for _ in range(30)]
    others = [{name: dressed(text) for name, text in row.items()} for row in rows]
    for row, plain, other in zip(others, bidaf(rows, top_k=3), bidaf(others, top_k=3), strict=True):
        assert [undressed(each["answer"]) for each in other] == [each["answer"] for each in plain]
        assert [each["score"] for each in other] == pytest.approx([each["score"] for each in plain], abs=1e-5)
        assert all(row["context"][each["start"] : each["end"]] == each["answer"] for each in other)


def test_a_question_that_is_cut_says_so(bidaf):
    questions, context = ["in Graz", "runs in Graz"], "He runs the bakery"
    for limit in ({"max_question_len": 2}, {"max_seq_len": 5, "doc_stride": 1}):
        whole, cut = bidaf(question=questions, context=context, top_k=2, **limit)
        assert [each.get("truncated") for each in whole + cut] == [None, None, True, True]


def questions(sentence, places, names=("Ada", "Bo", "Cy")):
    rows = [
        {"question": "?", "context": sentence.format(name, place), "answers": [place]}
        for name in names
        for place in places
    ]
    return Dataset.from_list(rows)


def train(recipe, data, folder, **settings):
    settings = {"max_steps": 25, "learning_rate": 0.03, "warmup_steps": 0, "eval_strategy": "no"} | settings
    return hf_reprlearn.train(recipe, output_dir=folder, train_dataset=data, eval_dataset=data, **settings)


def test_a_new_reader_learns_answers_that_cut_its_words(tmp_path):
    thai, korean = questions("{} ไปที่{}แล้ว", ["เชียงใหม่", "ภูเก็ต"]), questions("{} {}에서 일한다", ["서울", "부산"])
    data = Dataset.from_list([*thai, *korean, *questions("{} visite l'{} demain", ["Europe", "Inde"])])
    run = train("squad/bidaf", data, tmp_path, **TINY, dropout=0, classifier_dropout=0, ema_decay=0)
    assert [found["answer"] for found in hf_reprlearn.predict(tmp_path, data)] == [row["answers"][0] for row in data]
    assert {"europe", "서", "ไ"} <= run.tokenizer.get_vocab().keys()
    assert run.results["metrics"]["validation"]["character_f1"] == 100


def test_a_saved_reader_gains_the_cuts_and_the_length_that_new_answers_need(bidaf, tmp_path):
    bidaf.save_pretrained(tmp_path / "english")
    data = questions("{} ไปที่{}แล้ว", ["กขค" * 12, "งจ" * 20])
    run = train("squad/bidaf", data, tmp_path / "thai", model_name_or_path=tmp_path / "english", max_steps=1)
    assert run.tokenizer.tokenize("งจ") == ["ง", "จ"]
    assert run.model.config.answer_settings["max_answer_len"] == 40


def test_a_few_answers_inside_words_cut_nothing():
    def cuts(odd):
        data = [*questions("{} met {}", ["Zoë"], range(100 - odd)), *questions("{} is {}-based", ["Graz"], range(odd))]
        return answer_cuts(QuestionReader(QuestionData()).load_split("train", Dataset.from_list(data)), Splitting())

    assert (cuts(5).settings(), cuts(6).settings()) == ({}, {"marks": ["-"]})


@pytest.mark.parametrize(
    ("sentence", "places"), [("{}さんは{}へ引っ越した", ["札幌", "北京"]), ("{} runs{} left", ["Graz", "bakery"])]
)
def test_a_stock_head_on_sentencepiece_learns_answers_without_spaces_around_them(sentence, places, tmp_path):
    tokenizer = tokenizer_of("sentencepiece")
    torch.manual_seed(0)
    AutoModelForQuestionAnswering.from_config(stock_config("bert", len(tokenizer))).save_pretrained(tmp_path / "start")
    tokenizer.save_pretrained(tmp_path / "start")
    data, start = questions(sentence, places), {"model_name_or_path": tmp_path / "start", "max_seq_length": 64}
    assert (
        train("squad/encoder", data, tmp_path / "out", **start).results["metrics"]["validation"]["exact_match"] == 100
    )


@pytest.mark.parametrize(
    ("prediction", "references", "f1"),
    [
        ("在北京。", ["北京"], 2 * 2 / (3 + 2)),
        ("2010年", ["上海", "2010年5月"], 2 * 2 / (2 + 4)),
        ("the “Graz” bakery", ["Graz"], 2 * 1 / (2 + 1)),
        ("", [], 1),
    ],
)
def test_character_f1_counts_the_characters_of_scripts_without_spaces(prediction, references, f1):
    assert character_f1(prediction, references) == pytest.approx(f1)
