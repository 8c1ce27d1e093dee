"""examples/serve.py, run as a program on the loopback address."""

import http.client
import json
import runpy
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

import hf_reprlearn
from hf_reprlearn.exporting.bundle import write_script
from hf_reprlearn.runtime.exported_tagger import ExportedEntityPredictor

ROOT = Path(__file__).parents[2]
EXAMPLE, EXPORT = ROOT / "examples/serve.py", ROOT / "tests/stored/format-1/export"
MAX_BYTES = 200_000
WITHOUT_TORCH = """
import runpy, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "hf_reprlearn"]))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Where the server listens. It is given the port 0, and so takes any that is free."""
    folder = shutil.copytree(EXPORT, tmp_path_factory.mktemp("served") / "export")
    write_script(folder, ExportedEntityPredictor, ["char_ids"])
    line = [sys.executable, "-c", WITHOUT_TORCH, EXAMPLE, folder, "0"]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
        try:
            log = []
            while not log or "running on" not in log[-1]:
                log.append(server.stderr.readline())
                assert log[-1], "".join(log)
            (listening,) = psutil.Process(server.pid).net_connections("tcp")
            assert listening.laddr.ip == "127.0.0.1"
            yield listening.laddr
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()


def post(address, body):
    with closing(http.client.HTTPConnection(*address, timeout=60)) as connection:
        connection.request("POST", "/predict", body)
        response = connection.getresponse()
        return response.status, json.load(response)


def test_the_answers_are_those_of_the_pipeline(address):
    texts = ["Angela Merkel visited Lisbon.", "", "Zoë Okafor\r\nmet Ada \N{GRINNING FACE}"]
    expected, body = hf_reprlearn.pipeline(model=EXPORT)(texts), json.dumps({"inputs": texts}).encode()
    assert any(expected)
    for same in (body, iter([body[:9], body[9:]]), b"\xef\xbb\xbf" + body, body.ljust(MAX_BYTES)):
        assert post(address, same) == (200, expected)


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"", 400, "not JSON"),
        (b'{"inputs": ["\xff"]}', 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        (b'["Ada"]', 422, 'Send {"inputs"'),
        (b'{"inputs": "Ada"}', 422, 'Send {"inputs"'),
        (b'{"inputs": ["Ada"], "threshold": 0.5}', 422, "no other key"),
        (b'{"inputs": ["Ada", 7]}', 422, "Give it text"),
        (b'{"inputs": ["Ada", null]}', 422, "position 1 is missing"),
        (b'{"inputs": ["\\ud800"]}', 422, "not valid Unicode"),
        (json.dumps({"inputs": [""] * 1001}).encode(), 413, "1,000 inputs"),
        (b" " * (MAX_BYTES + 1), 413, "200,000 bytes"),
        (b" " * 10**7, 413, "200,000 bytes"),  # the client is still sending when the answer comes
        ([b" " * 10**5] * 100, 413, "200,000 bytes"),
    ],
    ids=lambda value: f"{len(value)} long" if isinstance(value, bytes | list) else None,
)
def test_a_bad_request_is_explained(address, body, status, message):
    found, answer = post(address, body)
    assert found == status and message in answer["detail"]


def test_a_body_in_chunks_is_refused_before_it_ends(address):
    with closing(http.client.HTTPConnection(*address, timeout=60)) as connection:
        connection.putrequest("POST", "/predict")
        connection.putheader("Transfer-Encoding", "chunked")
        connection.endheaders()
        for size in (MAX_BYTES // 2, MAX_BYTES // 2, 1):
            connection.send(b"%x\r\n%s\r\n" % (size, b" " * size))
        assert connection.getresponse().status == 413


def test_a_folder_that_is_no_export_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["serve.py", str(tmp_path)])
    with pytest.raises(SystemExit, match="Give a folder that `reprlearn export` wrote"):
        runpy.run_path(str(EXAMPLE), run_name="__main__")
