"""An export behind FastAPI, for programs on the same machine:  python examples/serve.py FOLDER [PORT]

    curl http://127.0.0.1:8000/predict --json '{"inputs": ["Angela Merkel visited Lisbon."]}'

The answer is a list with what the folder's predict.py prints for each input. This runs the folder's own code, and
needs only fastapi and uvicorn beside what that needs. It has no TLS and asks for no password: leave those to a proxy.
"""

import asyncio
import json
import runpy
import sys
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from starlette.requests import ClientDisconnect

MAX_BYTES, MAX_INPUTS = 200_000, 1000


async def read_inputs(request: Request) -> list[Any]:
    """Count the bytes as they arrive, since a body that comes in chunks has no Content-Length."""
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BYTES:
                raise HTTPException(413, f"A request may have {MAX_BYTES:,} bytes.")
        content = json.loads(body)
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise HTTPException(400, f"The body is not JSON: {error}") from error
    if not (isinstance(content, dict) and content.keys() == {"inputs"} and isinstance(content["inputs"], list)):
        raise HTTPException(422, 'Send {"inputs": ["a text", "another"]}, with no other key.')
    if len(content["inputs"]) > MAX_INPUTS:
        raise HTTPException(413, f"A request may have {MAX_INPUTS:,} inputs.")
    return content["inputs"]


def build_app(folder: Path) -> FastAPI:
    sys.path.insert(0, str(folder))  # for its package reprlearn_runtime
    classes = [each for each in runpy.run_path(str(folder / "predict.py")).values() if isinstance(each, type)]
    from reprlearn_runtime.errors import UserError
    from reprlearn_runtime.runtime.exported import ExportFolder
    from reprlearn_runtime.runtime.predictor import Predictor

    export = next(each for each in classes if issubclass(each, ExportFolder))(folder)
    predictor = next(each for each in classes if issubclass(each, Predictor))(export)
    app, one_at_a_time = FastAPI(openapi_url=None), asyncio.Lock()

    @app.post("/predict", response_model=None)
    async def predict(request: Request) -> list[Any]:
        inputs = await read_inputs(request)
        try:
            async with one_at_a_time:  # the model takes all the cores
                return await asyncio.to_thread(list, predictor.stream(inputs))
        except UserError as error:
            raise HTTPException(422, str(error)) from error

    return app


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or not Path(sys.argv[1], "predict.py").is_file():
        sys.exit("Give a folder that `reprlearn export` wrote, and a port if not 8000.")
    port = int(sys.argv[2]) if len(sys.argv) == 3 else 8000
    uvicorn.run(build_app(Path(sys.argv[1])), host="127.0.0.1", port=port, limit_concurrency=100)
