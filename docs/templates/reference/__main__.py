"""Write docs/reference/ from the code:  python -m docs.templates.reference [--check]"""

import sys

from docs.templates.reference import commands, formats, keys, names, recipes
from docs.templates.reference.markdown import FOLDER

_NOTICE = "<!-- `make docs` writes this page from the code, with docs/templates/reference/. -->\n"


def main() -> None:
    pages = {
        name: blocks for part in (names, commands, keys, recipes, formats) for name, blocks in part.pages().items()
    }
    for name, blocks in pages.items():
        path, text = FOLDER / f"{name}.md", _NOTICE + "\n\n".join(filter(None, blocks)) + "\n"
        if sys.argv[1:] != ["--check"]:
            path.write_text(text, encoding="utf-8")
        elif not path.is_file() or path.read_text("utf-8") != text:
            raise SystemExit(f"docs/reference/{path.name} is not what the code gives. Run `make docs`.")


if __name__ == "__main__":
    main()
