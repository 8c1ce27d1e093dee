"""A Hub on the loopback interface, with just the endpoints that the real client uses to push and to load."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

WRITE_TOKEN, READ_TOKEN, USER = "hf_loopback_write", "hf_loopback_read", "tester"
_REPO = r"([^/]+/[^/]+)"
_LARGE = (".safetensors", ".bin")

# The Hub's lists are longer. These are the members that a test may use.
_LICENSES = {"apache-2.0", "mit", "bsd-3-clause", "cc-by-4.0", "cc-by-sa-4.0", "cc-by-nc-4.0", "other", "unknown"}
_LANGUAGES = {"cs", "de", "en", "es", "fr", "la", "no", "pt", "th", "zh", "deu", "eng", "yue", "code", "multilingual"}
_ID = r"^(?:[A-Za-z0-9_-]+/)?[A-Za-z0-9_.-]+$"


def card_errors(content):
    """Yield what the Hub says against the metadata of a README.md. This shares no code with the package."""
    header = yaml.safe_load(content.split("\n---", 1)[0].removeprefix("---")) if content.startswith("---") else None
    rules = {
        "license": _LICENSES.__contains__,
        "license_name": re.compile("^[a-z0-9-.]+$").match,
        "language": _LANGUAGES.__contains__,
        "base_model": lambda value: re.match(_ID, value) and value[0] != ".",
        "datasets": re.compile(_ID).match,
        "tags": bool,
    }
    for key, value in (header or {}).items():
        for item in (value if isinstance(value, list) else [value]) if key in rules else ():
            if not (isinstance(item, str) and rules[key](item)):
                yield f'"{key}" with value "{item}" is not valid'
    for model in (header or {}).get("model-index", ()):
        for result in model["results"]:
            dataset = result.get("dataset", {})
            if not ("type" in result.get("task", {}) and {"name", "type"} <= dataset.keys() and "metrics" in result):
                yield '"model-index" has a result that lacks a required field'
            elif not all(isinstance(value, str) for key, value in dataset.items() if key != "args"):
                yield '"dataset" has a field that must be a string'
            elif not re.match(_ID, dataset["type"]):
                yield f'"dataset.type" with value "{dataset["type"]}" fails to match the required pattern'


@dataclass
class Repo:
    private: bool = False
    branches: dict = field(default_factory=lambda: {"main": {}})  # each maps a file's name to its bytes
    commits: int = 0

    def sha(self, branch):
        return hashlib.sha1(repr(sorted(self.branches[branch].items())).encode()).hexdigest()

    def branch(self, revision):
        return next((name for name in self.branches if revision in (name, self.sha(name))), None)


class Refusal(Exception):
    pass


class LoopbackHub(ThreadingHTTPServer):
    """`failing` is a regular expression; a request whose "METHOD path" matches it is refused."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.repos, self.large_files, self.requests, self.failing = {}, {}, [], None

    def environment(self, home):
        """The variables that point a new process at this Hub, with an empty cache in `home`."""
        caches = {"HF_HOME": home, "HF_HUB_CACHE": home / "hub", "HF_TOKEN_PATH": home / "token"}
        return {name: str(path) for name, path in caches.items()} | {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": WRITE_TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_OFFLINE": "0",
            "NO_PROXY": "127.0.0.1",
        }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def respond(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        request = f"{self.command} {urlsplit(self.path).path}"
        self.server.requests.append(request)
        status, self.extra_headers = 200, {}
        try:
            if self.server.failing and re.search(self.server.failing, request):
                raise Refusal(400, "Out of storage")
            handler, match = next(
                ((handler, match) for pattern, handler in _ROUTES if (match := re.fullmatch(pattern, request))),
                (_Handler.not_found, None),
            )
            content = handler(self, *map(unquote, match.groups("") if match else ()))
        except Refusal as refusal:
            status, message, *code = refusal.args
            content = {"error": message, "errors": [{"message": message}], "url": getattr(self, "repo_url", None)}
            self.extra_headers |= {"X-Error-Code": code[0]} if code else {}
        if not isinstance(content, bytes):
            content, self.extra_headers["Content-Type"] = json.dumps(content).encode(), "application/json"
        self.send_response(status)
        for name, value in (self.extra_headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_POST = do_PUT = respond

    def not_found(self):
        raise Refusal(404, "Entry not found", "EntryNotFound")

    def may_write(self, name):
        if self.token not in (WRITE_TOKEN, READ_TOKEN):
            raise Refusal(401, "Invalid credentials in Authorization header")
        if self.token != WRITE_TOKEN or not name.startswith(f"{USER}/"):
            raise Refusal(403, "You don't have the rights to write here")
        return {}

    def find(self, name, revision="main"):
        repo = self.server.repos.get(name)
        if repo is None or (repo.private and self.token not in (WRITE_TOKEN, READ_TOKEN)):
            raise Refusal(404, "Repository not found", "RepoNotFound")
        if (branch := repo.branch(revision or "main")) is None:
            raise Refusal(404, "Revision not found", "RevisionNotFound")
        return repo, branch

    def create(self):
        wanted = json.loads(self.body)
        name = f"{wanted['organization'] or USER}/{wanted['name']}"
        self.may_write(name)
        self.repo_url = f"{self.server.url}/{name}"
        if name in self.server.repos:
            raise Refusal(409, "You already created this model repo")
        self.server.repos[name] = Repo(private=wanted.get("visibility") == "private")
        return {"url": self.repo_url}

    def create_branch(self, name, branch):
        self.may_write(name)
        branches = self.find(name)[0].branches
        branches.setdefault(branch, dict(branches["main"]))
        return {}

    def info(self, name, revision):
        repo, branch = self.find(name, revision)
        siblings = [{"rfilename": path} for path in repo.branches[branch]]
        return {"id": name, "sha": repo.sha(branch), "private": repo.private, "siblings": siblings}

    def tree(self, name, revision, folder):
        repo, branch = self.find(name, revision)
        entries = []
        for path, content in repo.branches[branch].items():
            if not path.startswith(folder):
                continue
            entries.append(entry := {"type": "file", "path": path, "size": len(content)})
            if path.endswith(_LARGE):  # git holds only a pointer
                entry["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}
                content = entry["lfs"]["oid"].encode()
            entry["oid"] = hashlib.sha1(f"blob {len(content)}\0".encode() + content).hexdigest()
        return entries

    def validate(self, content=None):
        if errors := list(card_errors(json.loads(self.body)["content"] if content is None else content)):
            raise Refusal(400, "; ".join(errors))
        return {}

    def download(self, name, revision, path):
        repo, branch = self.find(name, revision)
        self.extra_headers["X-Repo-Commit"] = repo.sha(branch)
        if path not in repo.branches[branch]:
            self.not_found()
        self.extra_headers["ETag"] = f'"{hashlib.sha1(repo.branches[branch][path]).hexdigest()}"'
        return repo.branches[branch][path]

    def preupload(self, name, revision):
        self.may_write(name)
        self.find(name, revision)
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(_LARGE) else "regular" for path in paths}
        return {"files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]}

    def plan_large_files(self, name):
        self.may_write(name)
        objects = json.loads(self.body)["objects"]
        uploads = [item | {"actions": {"upload": {"href": f"{self.server.url}/lfs/{item['oid']}"}}} for item in objects]
        return {"transfer": "basic", "objects": uploads}

    def store_large_file(self, digest):
        if hashlib.sha256(self.body).hexdigest() != digest:
            raise Refusal(400, "The content does not match its hash")
        self.server.large_files[digest] = self.body
        return {}

    def commit(self, name, revision):
        self.may_write(name)
        repo, branch = self.find(name, revision)
        lines = list(map(json.loads, self.body.splitlines()))
        for line in lines:
            if line["key"] == "file" and line["value"]["path"] == "README.md":
                self.validate(base64.b64decode(line["value"]["content"]).decode())
        for line in lines:
            if line["key"] == "file":
                repo.branches[branch][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "lfsFile":
                repo.branches[branch][line["value"]["path"]] = self.server.large_files[line["value"]["oid"]]
            elif line["key"] == "deletedFile":
                del repo.branches[branch][line["value"]["path"]]
        repo.commits += 1
        return {"commitUrl": f"{self.server.url}/{name}/commit/{repo.sha(branch)}", "commitOid": repo.sha(branch)}


_ROUTES = [
    ("POST /api/repos/create", _Handler.create),
    ("POST /api/validate-yaml", _Handler.validate),
    (f"GET /api/models/{_REPO}/auth-check/write", _Handler.may_write),
    (f"GET /api/models/{_REPO}(?:/revision/([^/]+))?", _Handler.info),
    (f"GET /api/models/{_REPO}/tree/([^/]+)/?(.*)", _Handler.tree),
    (f"POST /api/models/{_REPO}/branch/(.+)", _Handler.create_branch),
    (f"POST /api/models/{_REPO}/preupload/(.+)", _Handler.preupload),
    (f"POST /api/models/{_REPO}/commit/(.+)", _Handler.commit),
    (f"POST /{_REPO}.git/info/lfs/objects/batch", _Handler.plan_large_files),
    ("PUT /lfs/(.+)", _Handler.store_large_file),
    (f"(?:GET|HEAD) /{_REPO}/resolve/([^/]+)/(.+)", _Handler.download),
]
