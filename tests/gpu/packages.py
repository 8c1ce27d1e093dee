"""Download the small packages that GPU images lack, for a machine without a network:  python -m tests.gpu.packages"""

import shutil
import subprocess
import sys
import tomllib
from importlib import invalidate_caches, metadata
from pathlib import Path

ROOT = Path(__file__).parents[2]
WHEELS = ROOT / ".wheels"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]

OF_TESTS = ("pandas", "peft", "psutil", "pytest", "pytest-xdist", "pytorch-crf", "sentence-transformers", "seqeval")
# Those that are pure Python and are seldom in an image, with what they need in turn.
CARRIED = ("datasets", "dill", "et_xmlfile", "evaluate", "multiprocess", "openpyxl", "pytorch-crf", "seqeval")
_PYTHONS = ("3.11", "3.12", "3.13", "3.14")  # multiprocess has a wheel for each


def version(name):
    """Return the installed version of a package, or None."""
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def _pip(*arguments):
    if subprocess.run([sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments]).returncode:
        raise SystemExit(f"`pip {arguments[0]}` failed. Its error is above.")


def download():
    shutil.rmtree(WHEELS, ignore_errors=True)
    pinned = ["--no-deps", "--constraint", ROOT / "constraints.txt"]
    _pip("wheel", *pinned, "--wheel-dir", WHEELS, *CARRIED)
    for python in _PYTHONS:
        _pip(
            "download", *pinned, "--python-version", python, "--only-binary", ":all:", "--dest", WHEELS, "multiprocess"
        )
    print(f"{WHEELS} has {sum(path.stat().st_size for path in WHEELS.iterdir()) / 1e6:.1f} MB of wheels.")


def provide(site):
    """Fill a new folder with what this Python lacks, and put it on the path. Nothing is installed anywhere else."""
    info = site / f"{PROJECT['name']}-{PROJECT['version']}.dist-info"  # the package asks for its own version
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {PROJECT['name']}\nVersion: {PROJECT['version']}\n")
    if (lacking := [name for name in CARRIED if not version(name)]) and WHEELS.is_dir():
        print(f"Taking {', '.join(lacking)} from {WHEELS.name}/.", flush=True)
        _pip("install", "--no-index", "--no-deps", "--no-cache-dir", "--find-links", WHEELS, "--target", site, *lacking)
    sys.path.insert(1, str(site))
    invalidate_caches()


def unmet(requirements):
    """Return the requirements that are not installed, and those that are installed at another version."""
    from packaging.requirements import Requirement  # which `download` can do without

    missing, unfit = set(), set()
    for wanted in map(Requirement, requirements):
        if wanted.marker is None or wanted.marker.evaluate({"extra": ""}):
            if (found := version(wanted.name)) is None:
                missing.add(wanted.name)
            elif not wanted.specifier.contains(found, prereleases=True):
                unfit.add(f"{wanted.name} {found} is not {wanted.specifier}")
    return sorted(missing), sorted(unfit)


def requirements():
    of_carried = [each for name in CARRIED if version(name) for each in metadata.requires(name) or ()]
    return [*PROJECT["dependencies"], *OF_TESTS, *of_carried]


if __name__ == "__main__":
    download()
