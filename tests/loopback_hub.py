"""A Hub on the loopback interface, with just the endpoints that the real client uses to push and to load."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

WRITE_TOKEN, READ_TOKEN, USER = "hf_loopback_write", "hf_loopback_read", "tester"
_REPO = r"([^/]+/[^/]+)"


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
            content = {"error": message, "url": getattr(self, "repo_url", None)}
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

    def tree(self, name, revision):
        repo, branch = self.find(name, revision)
        return [
            {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
            for path, content in repo.branches[branch].items()
        ]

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
        modes = {path: "lfs" if path.endswith((".safetensors", ".bin")) else "regular" for path in paths}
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
        for line in map(json.loads, self.body.splitlines()):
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
    ("POST /api/validate-yaml", lambda handler: {}),
    (f"GET /api/models/{_REPO}/auth-check/write", _Handler.may_write),
    (f"GET /api/models/{_REPO}(?:/revision/([^/]+))?", _Handler.info),
    (f"GET /api/models/{_REPO}/tree/([^/]+)/?", _Handler.tree),
    (f"POST /api/models/{_REPO}/branch/(.+)", _Handler.create_branch),
    (f"POST /api/models/{_REPO}/preupload/(.+)", _Handler.preupload),
    (f"POST /api/models/{_REPO}/commit/(.+)", _Handler.commit),
    (f"POST /{_REPO}.git/info/lfs/objects/batch", _Handler.plan_large_files),
    ("PUT /lfs/(.+)", _Handler.store_large_file),
    (f"(?:GET|HEAD) /{_REPO}/resolve/([^/]+)/(.+)", _Handler.download),
]
