"""The page of commands: what each prints for `--help`, with its lists of flags as tables."""

import argparse
import io
import re
from collections.abc import Collection, Mapping
from contextlib import ExitStack, redirect_stdout, suppress
from importlib import import_module
from unittest.mock import patch

from docs.templates.reference.keys import GENERAL
from docs.templates.reference.markdown import Pages, codes, prose, table
from hf_reprlearn.options import key_help
from reprlearn_cli import COMMANDS, VARIANTS

_MARKDOWN = "\0"  # opens a block of the help that is Markdown already
_HEADER = ("Argument", "Meaning")


def pages() -> Pages:
    blocks = [
        "# Commands",
        "`reprlearn COMMAND --help` prints what this page has for a command, and `reprlearn --version` the release.",
        table(("Command", "What it does"), ((f"[`{name}`](#{name})", prose(own[1])) for name, own in COMMANDS.items())),
    ]
    for name, (module, _) in COMMANDS.items():
        blocks += [f"## {name}", _help(module)]
        for variant in dict.fromkeys(each for (command, _), each in VARIANTS.items() if command == name):
            flags = (flag for (_, flag), each in VARIANTS.items() if each == variant)
            blocks += [f"### {name} with {prose(' or '.join(flags))}", _help(variant)]
    return {"commands": blocks}


def _help(module: str) -> str:
    """Ask a command for its help, while both ways of listing flags write Markdown."""
    commands = [import_module(f"hf_reprlearn.{each}") for each in (module, *(own[0] for own in COMMANDS.values()))]
    with ExitStack() as stack, redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        parser = argparse.ArgumentParser  # while it parses intermixed arguments, it hides the positional ones
        stack.enter_context(patch.multiple(parser, format_help=_parser_help, parse_intermixed_args=parser.parse_args))
        for command in (each for each in commands if hasattr(each, "describe_flags")):
            stack.enter_context(patch.object(command, "describe_flags", _flag_table))
        commands[0].main(["--help"])
    text = "\n\n".join(map(_as_markdown, printed.getvalue().strip().split("\n\n")))
    return re.sub(r"^(- .*\n)\n(?=- )", r"\1", text, flags=re.MULTILINE)  # neighbouring items are one list


def _as_markdown(block: str) -> str:
    if block.startswith("usage: "):
        return f"```text\n{block.removeprefix('usage: ')}\n```"
    return block.removeprefix(_MARKDOWN) if block.startswith(_MARKDOWN) else prose(block)


def _verbatim(*blocks: str) -> str:
    return "\n\n".join(_MARKDOWN + block for block in blocks if block)


def _flag_table(title: str, keys: Mapping[str, str], only: Collection[str] | None = None) -> str:
    """Stands in for `describe_flags`. Recipe keys have pages of their own, and get a link."""
    if task := re.fullmatch(r"data \((.+)\)", title):
        return _verbatim(f"- For `{task[1]}`, [its data keys](tasks.md#{task[1]}).")
    for heading, cls in GENERAL.items():
        if keys == key_help(cls):
            return _verbatim(f"- The [keys of the {heading.lower()}](keys.md#{heading.lower()}).")
    return _verbatim(table(_HEADER, ((f"`--{key}`", prose(keys[key])) for key in only or keys)))


def _parser_help(parser: argparse.ArgumentParser) -> str:
    """Stands in for `format_help`, whose layout also depends on the release of Python."""
    positionals, options, *groups = parser._action_groups
    needed = [_spelling(each) for each in parser._actions if each.required or not each.option_strings]
    blocks = [
        " ".join(["usage:", parser.prog, *needed, *["[flags]"] * (len(options._group_actions) > 1)]),
        parser.description or "",
        _verbatim(_action_table([*positionals._group_actions, *options._group_actions])),
    ]
    for group in groups:
        opening = f"**{group.title}.** {prose(group.description or '')}"
        blocks.append(_verbatim(opening, _action_table(group._group_actions)))
    if parser.epilog:
        blocks.append(_verbatim("\n".join(["```text", *map(str.rstrip, parser.epilog.splitlines()), "```"])))
    return "\n\n".join(filter(None, blocks))


def _action_table(actions: list[argparse.Action]) -> str:
    explained = (each for each in actions if each.dest != "help" and (each.help or each.option_strings))
    return table(_HEADER, ((f"`{_spelling(each)}`", _meaning(each)) for each in explained))


def _spelling(action: argparse.Action) -> str:
    if not action.option_strings:
        return f"[{action.metavar} ...]" if action.nargs == "*" else str(action.metavar)
    value = action.metavar or action.dest.upper() * action.required
    return f"{', '.join(action.option_strings)} {value}".strip()


def _meaning(action: argparse.Action) -> str:
    choices = f"; one of {codes(action.choices)}" if action.choices else ""
    return prose((action.help or "").replace("%%", "%")) + choices
