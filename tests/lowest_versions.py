"""Print each package that pyproject.toml asks for, at its lower bound. torch is left out, for its size.

python tests/lowest_versions.py > requirements.txt
"""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement


def lowest(project):
    extras = [packages for name, packages in project["optional-dependencies"].items() if name != "dev"]
    for line in (line for packages in (project["dependencies"], *extras) for line in packages):
        if [clause.operator for clause in Requirement(line).specifier] != [">="]:
            raise ValueError(f"{line} must have a lower bound, and no other.")
        if Requirement(line).name != "torch":
            yield line.replace(">=", "==")


if __name__ == "__main__":
    print(*lowest(tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]), sep="\n")
