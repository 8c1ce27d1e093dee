"""How an export's files reach its folder."""

import errno

import onnx
import pytest

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.exporting import graph
from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.storage.contents import MANIFEST
from hf_reprlearn.storage.folders import DRAFT
from tests.support import recurrent_tagger


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_full_disk_is_explained_and_spares_the_earlier_export(tmp_path, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    model, tokenizer = recurrent_tagger()
    (tmp_path / DRAFT).mkdir()
    (tmp_path / DRAFT / "left_by_a_kill").touch()
    hf_reprlearn.export(model, tmp_path, tokenizer=tokenizer)
    earlier = files_in(tmp_path)
    assert sorted(earlier) == [MANIFEST, *Exported(tmp_path).settings["files"]]

    monkeypatch.setattr(graph, "trace", lambda *_: onnx.ModelProto())
    monkeypatch.setattr(onnx, "save", fill_the_disk)
    with pytest.raises(UserError, match=r"No space left.*make room\.$"):
        hf_reprlearn.export(model, tmp_path, tokenizer=tokenizer, overwrite=True)
    assert files_in(tmp_path) == earlier
