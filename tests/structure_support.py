"""Toy corpora of propositions, of coreference and of Chinese."""

import random
from itertools import product

from datasets import Dataset

WOMEN, MEN = ["Ada", "Zoë", "Maria"], ["Bob", "Omar"]
SEGMENTED = ["王明 在 北京 工作", "李 老师 喜欢 上海", "我们 在 上海 学习 中文", "王明 喜欢 中文", "北京 很 大"]
ENTITIES = {"王明": "PER", "李": "PER", "北京": "LOC", "上海": "LOC"}


def propositions():
    """Who "said" has the rest for its argument, in which a second verb has two of its own."""
    rows = []
    for first, second in product(WOMEN, MEN):
        roles = ["B-ARG0", "O", "B-ARG1", "I-ARG1", "O"]
        rows.append({"tokens": [first, "saw", "old", second, "."], "predicates": [1], "roles": [roles]})
        roles = [["B-ARG0", "O", "B-ARG1", "I-ARG1", "I-ARG1", "O"], ["O", "O", "B-ARG0", "O", "B-ARG1", "O"]]
        rows.append({"tokens": [second, "said", first, "saw", "Paris", "."], "predicates": [1, 3], "roles": roles})
    return Dataset.from_list([*rows, {"tokens": ["Good", "morning", "."], "predicates": [], "roles": []}])


def stories(count, seed=0):
    """Pronouns go with the name of their gender, and "the cat" with nothing."""
    draws, rows = random.Random(seed), []
    for _ in range(count):
        people = [(draws.choice(WOMEN), "She", "her"), (draws.choice(MEN), "He", "him")]
        one, other = draws.sample(people, 2)
        sentences = [
            [one[0], "met", other[0], "."],
            [other[1], "fed", "the", "cat", "."],
            [one[1], "saw", other[2], "."],
        ]
        clusters = [[[0, 0], [9, 9]], [[2, 2], [4, 4], [11, 11]], [[6, 7]]]
        rows.append({"sentences": sentences, "clusters": clusters})
    return Dataset.from_list(rows)


def write_weibo(path, copies=1):
    """Each character has its position in its word after it, and a tag."""
    lines = []
    for sentence in SEGMENTED * copies:
        for word in sentence.split():
            for at, character in enumerate(word):
                tag = f"{'I' if at else 'B'}-{ENTITIES[word]}" if word in ENTITIES else "O"
                lines.append(f"{character}{at}\t{tag}")
        lines.append("")
    path.write_text("\n".join(lines), encoding="utf-8")
    return path
