"""How the rows of the conformance suite become a batch, for each kind of head."""

import torch

from hf_reprlearn import (
    ClassificationCollator,
    CoreferenceCollator,
    DenoisingCollator,
    ExtractionCollator,
    MultiTaskCollator,
    ParsingCollator,
    RolesCollator,
    TaggingCollator,
    TranslationCollator,
    TreeCollator,
)
from hf_reprlearn.tasks.language_modeling.sentences import NeighbourCollator, SentenceCollator
from hf_reprlearn.text.schemes import spans_from_tags
from tests.support import LABELS

CLASSES = ["long", "odd", "short"]
FEATURES, CODE_SIZE = 5, 6
ROLES, SPAN_WIDTH = ["O", "B-ARG0", "I-ARG0", "B-ARG1", "I-ARG1"], 3
RELATIONS = ["flat", "next", "root"]
ENTITY_TYPES = ["LOC", "PER", "TEXT"]
TASK_HEADS = [
    {"name": "names", "task": "token-classification", "labels": LABELS},
    {"name": "size", "task": "text-classification", "labels": CLASSES, "weight": 0.5},
]


def without_targets(batch):
    """Keep what an encoder reads."""
    of_heads = {"labels", "start_positions", "end_positions", "is_random_next", "is_predicate", "noise"}
    of_heads |= {"sentence_ids", "spelling_ids", "continues", "phrase_classes", "entities", "relations"}
    return {name: values for name, values in batch.items() if name not in of_heads and "decoder" not in name}


def encoder_batch(tokenizer, rows):
    return tokenizer([row["tokens"] for row in rows], is_split_into_words=True, padding=True, return_tensors="pt").data


def tagging_batch(tokenizer, rows):
    return TaggingCollator(tokenizer, LABELS)(rows)


def text_batch(tokenizer, rows, is_pair=False):
    examples = [
        {"text": " ".join(words), "label": CLASSES[len(words) % 3]}
        | ({"text_pair": " ".join(words[-2:])} if is_pair else {})
        for words in (row["tokens"] for row in rows)
    ]
    return ClassificationCollator(tokenizer, CLASSES)(examples)


def tree_batch(tokenizer, rows):
    """A text is its first word, which has a class, and a flat phrase of the rest."""
    trees = [
        f"({CLASSES[len(rest) % 3]} (short {first}) (odd {' '.join(rest)}))" if rest else f"(long {first})"
        for first, *rest in (row["tokens"] for row in rows)
    ]
    return TreeCollator(tokenizer, CLASSES)([{"tree": tree} for tree in trees])


def tree_encoder_batch(tokenizer, rows):
    return without_targets(tree_batch(tokenizer, rows))


def choice_batch(tokenizer, rows):
    """The right choice is the text's first word."""
    examples = [
        {
            "text": " ".join(words[:3]),
            "choices": ["met Ada", words[0]][:: 1 if len(words) < 4 else -1],
            "label": int(len(words) < 4),
        }
        for words in (row["tokens"] for row in rows)
    ]
    return ClassificationCollator(tokenizer, [], "multiple_choice")(examples)


def span_batch(tokenizer, rows):
    """The answer runs from the passage's first token to its last, but a passage of one word has none."""
    passages = [row["tokens"][:5] for row in rows]
    batch = tokenizer(
        [words[-2:] for words in passages], passages, is_split_into_words=True, padding=True, return_tensors="pt"
    )
    places = [[at for at, side in enumerate(batch.sequence_ids(row)) if side == 1] for row in range(len(rows))]
    spans = torch.tensor(
        [[at[0], at[-1]] if len(words) > 1 else [0, 0] for at, words in zip(places, passages, strict=True)]
    )
    return batch.data | {"start_positions": spans[:, 0], "end_positions": spans[:, 1]}


def translation_batch(tokenizer, rows):
    pairs = [{"source": " ".join(row["tokens"]), "target": " ".join(row["tokens"][:2])} for row in rows]
    return TranslationCollator(tokenizer)(pairs)


def causal_batch(tokenizer, rows):
    """The start token says nothing of which row follows, so the first word is not predicted."""
    batch = encoder_batch(tokenizer, rows)
    return batch | {"labels": batch["input_ids"].masked_fill(batch["word_ids"] < 1, -100)}


def masked_batch(tokenizer, rows):
    batch = encoder_batch(tokenizer, rows)
    ids, hidden = batch["input_ids"], batch["word_ids"] == 1
    return batch | {
        "input_ids": ids.masked_fill(hidden, tokenizer.mask_token_id),
        "labels": ids.masked_fill(~hidden, -100),
        "is_random_next": torch.tensor([len(row["tokens"]) % 2 for row in rows]),
    }


def sentence_batch(tokenizer, rows):
    """Likewise the words at both ends."""
    batch = SentenceCollator(tokenizer)(rows)
    batch["labels"][:, 0] = -100
    batch["labels"][range(len(rows)), batch["attention_mask"].sum(1) - 1] = -100
    return batch


def neighbour_batch(tokenizer, rows):
    sentences = [row | {"previous": (row["tokens"] * 2)[:2], "next": row["tokens"][-1:]} for row in rows]
    return NeighbourCollator(tokenizer)(sentences)


def multi_task_batch(tokenizer, rows):
    """Every row has the labels of both tasks."""
    collate = MultiTaskCollator(tokenizer, TASK_HEADS)
    batch = collate([row | {"task": "names"} for row in rows])
    places = batch["attention_mask"].argmax(1)
    batch["labels"][range(len(rows)), places, 1] = torch.tensor([len(row["tokens"]) % 3 for row in rows])
    return batch


def roles_batch(tokenizer, rows):
    """One verb has a person for its agent, and each has the last word for its object. "Rain" has no predicate."""
    examples = []
    for words, tags in ((row["tokens"], row["tags"]) for row in rows):
        verbs = [at for at, word in enumerate(words) if word in ("visited", "envoy", "met", "thanked")]
        people = [tag.replace("PER", "ARG0") if "PER" in tag else "O" for tag in tags]
        roles = [[*(["O"] * len(words) if words[at] == "envoy" else people)[:-1], "B-ARG1"] for at in verbs]
        examples.append({"tokens": words, "predicates": verbs, "roles": roles})
    return RolesCollator(tokenizer, ROLES)(examples)


def parsing_batch(tokenizer, rows):
    """Each word hangs on the one before it. Its entity's tag stands in for its part of speech."""
    relations = [["root", *("flat" if tag[0] == "I" else "next" for tag in row["tags"][1:])] for row in rows]
    examples = [row | {"heads": range(len(own)), "relations": own} for row, own in zip(rows, relations, strict=True)]
    return ParsingCollator(tokenizer, RELATIONS, LABELS)(examples)


def extraction_batch(tokenizer, rows):
    """A row's first words are an entity too, which is related to each of its names."""
    examples = []
    for row in rows:
        entities = [{"start": 0, "end": min(len(row["tokens"]), SPAN_WIDTH), "type": "TEXT"}]
        entities += [span._asdict() for span in spans_from_tags(row["tags"]) if span.type in ENTITY_TYPES]
        relations = [{"head": 0, "tail": at, "type": "has"} for at in range(1, len(entities))]
        examples.append(row | {"entities": entities, "relations": relations})
    return ExtractionCollator(tokenizer, ENTITY_TYPES, ["has"])(examples)


def coreference_batch(tokenizer, rows):
    """A row's names of one type are a cluster."""
    documents = []
    for row in rows:
        spans = spans_from_tags(row["tags"])
        clusters = [[[start, end - 1] for start, end, kind in spans if kind == own] for own in ("PER", "LOC")]
        documents.append({"sentences": [row["tokens"]], "clusters": clusters})
    return CoreferenceCollator(tokenizer, SPAN_WIDTH)(documents)


def word2vec_batch(tokenizer, rows):
    """The draws follow from the ids, so that they do not depend on the batch."""
    batch = encoder_batch(tokenizer, rows)
    ids = batch["input_ids"]
    draws = {"window_sizes": 1 + ids % 2, "negative_ids": 3 + (ids[..., None] * torch.tensor([3, 7])) % 11}
    return batch | draws | {"labels": ids.masked_fill(batch["attention_mask"] == 0, -100)}


def glove_batch(tokenizer, rows):
    batch = encoder_batch(tokenizer, rows)
    ids = batch["input_ids"]
    return batch | {
        "context_ids": 3 + ids * 3 % 11,
        "labels": (2.0 + ids).masked_fill(batch["attention_mask"] == 0, -100),
    }


def with_noise(batch, rows):
    """Likewise a VAE's draws follow from the row."""
    noise = torch.stack([torch.arange(1.0, 2 * CODE_SIZE + 1).mul(len(row["tokens"])).sin() for row in rows])
    return batch | {"noise": noise.view(-1, 2, CODE_SIZE)}


def autoencoding_batch(tokenizer, rows):
    return with_noise(DenoisingCollator(tokenizer)([{"text": " ".join(row["tokens"])} for row in rows]), rows)


def feature_batch(tokenizer, rows):
    return {
        "features": torch.stack([10 * torch.arange(1.0, FEATURES + 1).mul(len(row["tokens"])).cos() for row in rows])
    }


def feature_class_batch(tokenizer, rows):
    return feature_batch(tokenizer, rows) | {"labels": torch.tensor([len(row["tokens"]) % 3 for row in rows])}


def image_batch(tokenizer, rows):
    """A row's image is noise that its length seeds."""
    generators = [torch.Generator().manual_seed(len(row["tokens"])) for row in rows]
    return {
        "pixel_values": torch.stack([2 * torch.rand(3, 8, 8, generator=each, device="cpu") - 1 for each in generators])
    }


def image_class_batch(tokenizer, rows, pretext=None):
    """A pair of patches is an image and its negative. Each cell of an image to be coloured has the row's class."""
    images, labels = (
        image_batch(tokenizer, rows)["pixel_values"],
        torch.tensor([len(row["tokens"]) % 3 for row in rows]),
    )
    if pretext == "relative_position":
        images = torch.stack([images, -images], 1)
    return {
        "pixel_values": images,
        "labels": labels[:, None, None].repeat(1, 2, 2) if pretext == "colorization" else labels,
    }


def feature_autoencoding_batch(tokenizer, rows):
    batch = feature_batch(tokenizer, rows)
    return with_noise(batch | {"labels": batch["features"].clone()}, rows)
