"""The codes that ISO 639 gives to languages."""

from functools import cache
from importlib.resources import files


@cache
def shortest_codes() -> dict[str, str]:
    """Map every code to the shortest one of its language: "deu", "ger" and "de" to "de"."""
    _heading, _, listed = files(__package__).joinpath("iso639.txt").read_text("ascii").partition("\n")
    groups = (group.split("/") for group in listed.split())
    return {code: group[0] for group in groups for code in group}
