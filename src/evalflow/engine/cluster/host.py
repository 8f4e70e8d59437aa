"""The script that talks to Ray: it passes calls from its input to workers, and replies back.

Ray has a process of its own because it takes over signals, ends its process when it loses the
cluster, and tells the cluster that process's command line, which in evalflow's may hold a key.
"""

import logging
import os
import pickle
import shutil
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, BinaryIO
from unittest.mock import patch

import ray
from ray._private.node import Node


class EvalflowWorker:
    """It travels by value, so that a node with another evalflow, or none, can still say so."""

    def call(self, message: bytes) -> tuple[str, object]:
        try:
            function, arguments = pickle.loads(message)
            return "returned", pickle.dumps(function(*arguments))
        except Exception as error:
            is_ours = type(error).__module__.startswith("evalflow.")
            return "raised", str(error) if is_ours else f"{type(error).__name__}: {error}"


@contextmanager
def unobserved() -> Iterator[None]:
    """Start nodes with no API server and no autoscaler.

    Even with the dashboard and usage statistics off, that server asks the clouds' metadata
    addresses where it is. No setting leaves it out. If Ray renames either, this fails.
    """
    with patch.object(Node, "start_api_server"), patch.object(Node, "start_monitor"):
        yield


def _connect(address: str | None, folder: str) -> None:
    init = partial(ray.init, log_to_driver=False, logging_level=logging.ERROR)
    with unobserved():  # Even `auto` starts a node, if RAY_ADDRESS is `local`.
        if address:
            init(address)
        else:  # Ray would ask a metadata address about any TPU that it found.
            init("local", include_dashboard=False, resources={"TPU": 0}, _temp_dir=folder)


def _room(needs: dict[str, float]) -> int:
    """Count the workers that fit on the cluster's nodes."""
    known = ray.nodes()  # type: ignore[no-untyped-call]
    nodes = [node["Resources"] for node in known if node["Alive"]]
    return sum(
        min(int(node.get(name, 0) / need) for name, need in needs.items() if need) for node in nodes
    )


def stop_children() -> None:
    """A cluster that was started here holds nothing worth the seconds of a gentle end."""
    import psutil  # Ray brings it.

    started = psutil.Process().children(recursive=True)
    for process in started:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(started, timeout=1)


def _listen(messages: SimpleQueue[Any], folder: str) -> None:
    """The input ends when evalflow does, however it does. So does all that was started here."""
    with suppress(EOFError, pickle.UnpicklingError), open(0, "rb") as source:
        while True:
            messages.put(pickle.load(source))
    stop_children()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _serve(folder: str, replies: BinaryIO) -> None:
    messages: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(messages, folder)).start()
    replying = threading.Lock()

    def reply(call: int, ending: str, value: object) -> None:
        with replying:
            pickle.dump((call, ending, value), replies)
            replies.flush()

    def pass_on(call: int, future: Future[Any]) -> None:
        if error := future.exception():
            reply(call, "died", type(error).__name__)
        else:
            reply(call, *future.result())

    actor: Any = None
    workers: dict[int, Any] = {}
    while True:
        call, message = messages.get()
        try:
            match message:
                case "connect", address, needs:
                    if not ray.is_initialized():
                        _connect(address, folder)
                    actor = ray.remote(EvalflowWorker).options(
                        num_cpus=needs["CPU"], num_gpus=needs["GPU"], scheduling_strategy="SPREAD"
                    )
                    reply(call, "returned", pickle.dumps(_room(needs)))
                case "call", number, content:
                    if number not in workers:
                        workers[number] = actor.remote()
                    future = workers[number].call.remote(content).future()
                    future.add_done_callback(partial(pass_on, call))
                case "dismiss", number if number in workers:
                    ray.kill(workers.pop(number))
        except Exception as error:
            reply(call, "raised", f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)  # Whatever Ray prints must not pass for a reply.
        _serve(sys.argv[1], output)
