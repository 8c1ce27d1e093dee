"""Link what hf_reprlearn requires, and nothing else, from this environment into another's site-packages.

python tests/link_dependencies.py SITE_PACKAGES
"""

import sys
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement


def required(name, extras, seen):
    for requirement in map(Requirement, distribution(name).requires or ()):
        marker, key = requirement.marker, (requirement.name, *requirement.extras)
        if key not in seen and (marker is None or any(marker.evaluate({"extra": extra}) for extra in ("", *extras))):
            seen.add(key)
            yield distribution(requirement.name)
            yield from required(requirement.name, requirement.extras, seen)


if __name__ == "__main__":
    for package in required("hf_reprlearn", (), set()):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (link := Path(sys.argv[1], top)).exists():
                link.symlink_to(package.locate_file(top))
