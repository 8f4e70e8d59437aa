"""The rows that are timed, from the public data."""

import json
from itertools import cycle, islice


def _read(data, name):
    return list(map(json.loads, (data / f"{name}.jsonl").read_bytes().splitlines()))


def comments(data, count):
    """Return different comments, of about 60 words."""
    texts = list(dict.fromkeys(row["text"] for row in _read(data, "toxicity/jigsaw.train")))
    query = "What did you think of the article?"
    return [{"id": str(n), "query": query, "response": t} for n, t in enumerate(texts[-count:])]


def rag_answers(data):
    kept = ("id", "query", "response", "context")
    return [{key: row[key] for key in kept} for row in _read(data, "faithfulness/ragtruth.dev")]


def logged_requests(data, count):
    """Yield rows for the metrics that need no model. No two are equal, so each is scored."""
    for n, row in enumerate(islice(cycle(comments(data, 10_000)), count)):
        yield {
            "id": str(n),
            "response": f"{row['response']} ({n})",
            "context": [{"chunk_id": f"doc-{n + k}", "chunk_text": "A passage."} for k in range(3)],
            "expected_chunk_ids": [f"doc-{n + n % 4}"],
            "latency": 0.2 + n / 1e6,
        }


def for_every_metric(data, count, long):
    """Return rows with every metric's inputs: answers of about 25 words, or about 1,000."""
    answers = [row for row in rag_answers(data)[::-1] if len(row["response"].split()) >= 30]
    rows = []
    for n in range(count):
        # Neighbouring answers share a context, which a model would read only once.
        own = answers[n * 6 :: 72] if long else answers[n : n + 1]
        words = " ".join(row["response"] for row in own).split()
        text, other = (" ".join(words[at : at + (1000 if long else 25)]) for at in (0, 5))
        context = [chunk["chunk_text"] for row in own for chunk in row["context"]]
        rows.append(
            {
                "query": own[0]["query"],
                "response": text,
                "text": text,
                "reference": other,
                "responses": [text, other],
                "context": context if long else [" ".join(context[0].split()[n % 6 :][:100])],
                "expected_chunk_ids": ["1"],
                "latency": 0.2 + n / 1000,
            }
        )
    return rows
