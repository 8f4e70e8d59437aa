"""A recipe whose every score can be foretold: "question 7" gets "answer 7", which scores 7.

Tests both import this file and name it as a plugin, hence PYTEST_DONT_REWRITE.
"""

import re
from collections import Counter

import pytest
import yaml
from server import chat

# At this price a call of 1,000 tokens in and 1,000 out costs three cents.
PRICE = {"input": 10, "output": 20}
GRADE = {"inputs": ["response"], "rubric": "How good is it?"}
# An application that answers as the target does, and notes each call in answers.txt.
APP = """
def answer(query):
    with open("answers.txt", "a") as calls:
        print(query, file=calls)
    return query.replace("question", "answer")
"""


def asked(request):
    """Return who is called, and for which question."""
    number = re.search(r"(?:question|answer) (\d+)", request.prompt)[1]
    return "judge" if request.schema else "target", int(number)


def reply(request):
    who, number = asked(request)
    verdict = {"explanation": "Because.", "score": number % 101}
    return chat(verdict if who == "judge" else f"answer {number}", usage=(1000, 1000))


class Quiz:
    def __init__(self, project, server):
        self._project, self._server = project, server
        server.handler = reply

    def endpoint(self, model, **settings):
        shared = {"base_url": self._server.url, "price": PRICE, "backoff": 0.001, "concurrency": 4}
        return {"model": model, **shared, **settings}

    def write(self, numbers, **recipe):
        """Rows have an answer of their own only when `target` is None."""
        rows = [{"query": f"question {n}"} for n in numbers]
        if recipe.setdefault("target", self.endpoint("pupil")) is None:
            rows = [{"response": f"answer {n}"} for n in numbers]
        judge = {"name": "openai", **self.endpoint("teacher")}
        usual = {"datasets": {"data": self._project.jsonl(rows)}, "metrics": {"grade": GRADE}}
        self._project.write("quiz.yaml", yaml.safe_dump(usual | {"judge": judge} | recipe))

    def run(self, *overrides, **options):
        return self._project.run("recipe=quiz.yaml", *overrides, **options)

    def calls(self):
        """Return the calls made since this was last asked, counted by `asked`."""
        made = Counter(map(asked, self._server.requests))
        self._server.requests.clear()
        return made


def once_each(numbers, callers=("target", "judge")):
    return Counter((who, number) for who in callers for number in numbers)


@pytest.fixture
def quiz(project, server):
    return Quiz(project, server)
