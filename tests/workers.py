"""Running functions in other processes: to kill them, to join them in one run, or to point them at another Hub."""

import contextlib
import importlib
import io
import multiprocessing
import os
import socket
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

from tests import overheads

# Children fork from a server that has done the slow imports once, and has started no thread.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.preloaded"])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def gpu_names():
    """The GPUs that a child may take. `make test-gpu` shows its tests only the first."""
    import torch

    names = os.environ.get("REPRLEARN_TEST_GPUS") or os.environ.get("CUDA_VISIBLE_DEVICES")
    names = names.split(",") if names else list(map(str, range(torch.cuda.device_count())))
    return names if torch.cuda.is_available() else []


def in_processes(count, function, *args, gpus=1):
    """Call a function in each of so many processes, joined as `torchrun` would. Return their exit codes.

    Where there are GPUs, the processes see so many. They are not forked then, since CUDA does not survive a fork.
    """
    visible = {"CUDA_VISIBLE_DEVICES": ",".join(names[:gpus])} if (names := gpu_names()) else {}
    context = multiprocessing.get_context("spawn") if visible else _FORKS
    joined = {"WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    environments = [joined | {"RANK": rank, "LOCAL_RANK": rank} if count > 1 else {} for rank in range(count)]
    processes = [context.Process(target=_call, args=(variables, function, args)) for variables in environments]
    try:
        with mock.patch.dict(os.environ, visible):
            for process in processes:
                process.start()
        for process in processes:
            process.join(240)
        return [process.exitcode for process in processes]
    finally:
        for process in processes:
            process.kill()


def _call(variables, function, args):
    import torch

    importlib.import_module("tests.preloaded")  # in case the server could not, which it does not report
    os.environ.update({name: str(value) for name, value in variables.items()}, OMP_NUM_THREADS="1")
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = socket.if_nameindex()[0][1]  # the loopback
    torch.set_num_threads(1)
    function(*args)


@contextlib.contextmanager
def new_interpreter(variables):
    """Yield a function that runs calls in one fresh process. The Hub client reads its variables when it is imported."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), overheads.cut) as pool:
        with mock.patch.dict(os.environ, variables):
            pool.submit(int).result()
        yield lambda function, *args, **kwargs: pool.submit(function, *args, **kwargs).result()


def command(*argv, **variables):
    """Run `reprlearn` with these environment variables, and return its status, stdout and stderr."""
    from reprlearn_cli import main

    out, err = io.StringIO(), io.StringIO()
    with mock.patch.dict(os.environ, variables), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        return main(list(map(str, argv))), out.getvalue(), err.getvalue()
