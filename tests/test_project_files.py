"""The files at the repository's root agree with each other."""

import re
import tomllib

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import hf_reprlearn
from tests.docs.examples import ROOT


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


PROJECT = tomllib.loads(read("pyproject.toml"))["project"]


def test_the_package_the_citation_and_the_changelog_have_one_version():
    citation = yaml.safe_load(read("CITATION.cff"))
    assert hf_reprlearn.__version__ == PROJECT["version"], "run `make install`"
    assert (citation["version"], citation["license"]) == (PROJECT["version"], PROJECT["license"])
    assert citation["authors"] == PROJECT["authors"]
    releases = re.findall(r"^## (\d[\w.]*)", read("CHANGELOG.md"), re.MULTILINE)
    assert releases[0] == PROJECT["version"]


def test_every_package_that_make_installs_is_pinned():
    pinned = {canonicalize_name(name) for name in re.findall(r"^([\w.-]+)==", read("constraints.txt"), re.MULTILINE)}
    wanted = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["dev"]]
    assert {canonicalize_name(Requirement(line).name) for line in wanted} - pinned == set()


def test_the_workflow_and_the_guide_name_targets_of_the_makefile():
    targets = re.findall(r"^([\w-]+):", read("Makefile"), re.MULTILINE)
    steps = yaml.safe_load(read(".github/workflows/test.yml"))["jobs"]["test"]["steps"]
    commands = [step["run"] for step in steps if "run" in step]
    named = re.findall(r"(?:^|`)(make [\w-]+)", read("CONTRIBUTING.md"), re.MULTILINE)
    assert "make test" in commands
    assert {*commands, *named} <= {f"make {target}" for target in targets}
