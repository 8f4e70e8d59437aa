"""Rows a second through the Python clients, once the models are loaded: ROWS METRIC SETTINGS"""

import asyncio
import json
import sys
import time
from contextlib import suppress
from pathlib import Path

import evalflow
from evalflow.metrics import Registry

path, name, settings = sys.argv[1:]
inputs = Registry().load(name).inputs
first, *requests = (
    {key: row[key] for key in inputs if key in row} | json.loads(settings)
    for row in map(json.loads, Path(path).read_bytes().splitlines())
)
blocking, awaited = (
    getattr(kind().metrics, name) for kind in (evalflow.Client, evalflow.AsyncClient)
)


def in_turn(requests):
    for request in requests:
        with suppress(evalflow.NotApplicableError):
            blocking.evaluate(**request)


async def together(requests):
    async def score(request):
        with suppress(evalflow.NotApplicableError):
            await awaited.evaluate(**request)

    await asyncio.gather(*map(score, requests))


def rate(score, requests):
    started = time.perf_counter()
    score(requests)
    return len(requests) / (time.perf_counter() - started)


in_turn([first])
# Each has rows of its own, since a text that has been read before is remembered.
print(rate(in_turn, requests[::2]), rate(lambda r: asyncio.run(together(r)), requests[1::2]))
