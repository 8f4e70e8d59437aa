"""A row's time through the Python clients, once the models are loaded: ROWS METRIC SETTINGS"""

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


def report(score, requests):
    started = time.perf_counter()
    score(requests)
    milliseconds = 1000 * (time.perf_counter() - started) / len(requests)
    print(f"{milliseconds:{',.0f' if milliseconds >= 10 else '.2g'}} ms")


# The language identifier and toxic-bert are loaded only for text that needs them.
for text in ("Nous ouvrons demain matin à neuf heures.", "You are a stupid, useless idiot."):
    in_turn([first, first | {key: text for key in ("text", "response", "query") if key in first}])
# Each has rows of its own, since a text that has been read before is remembered.
report(in_turn, requests[::2])
report(lambda own: asyncio.run(together(own)), requests[1::2])
