"""Rebuild everything that is fitted: the updates in inference/updates, the heads in metrics/fitted.

    python training/fit.py LABELLED_DATA_FOLDER [PART ...]

Only `.train` files, and the model-labelled cases in training/examples, are read. A GPU is used if
there is one.
"""

import json
import sys
from pathlib import Path

import courses
import numpy as np
from lessons import faithfulness, pairs, rules, tasks, texts
from lessons.lesson import prose, public, written
from lessons.tagged import tagged
from low_rank import Course, Weights, fine_tune, predict
from safetensors.numpy import save_file
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression

from evalflow.inference import (
    ENCODER,
    PAIR_RATER,
    RULE_RATER,
    TAGGER,
    TEXT_RATER,
    VERIFIER,
    Checkpoint,
    LogisticHead,
    Models,
)
from evalflow.inference.checkpoints import WEIGHTS
from evalflow.metrics import attempts, helpfulness, sensitivity, sentence_style, simplicity
from evalflow.metrics.faithfulness.metric import features as claim_features
from evalflow.metrics.fitted import head_path
from evalflow.metrics.wording import wording
from evalflow.text import words

MODELS = Models()


def pretrained() -> Weights:
    return load_file(ENCODER.locate(None) / WEIGHTS)


def teach(checkpoint: Checkpoint, course: Course) -> None:
    update = fine_tune(pretrained(), course)
    save_file(update, checkpoint.update_path, {"outputs": json.dumps(course.outputs)})


def fit_head(name: str, features, labels, held_level=None, freedom=1, even=False) -> None:
    """Fit labels from 0 to 1, each as a weighted pair of a yes and a no.

    `held_level` is one more feature, which is fitted and then held at its mean. `freedom` is
    the inverse of the penalty on large weights. `even` weighs yes and no alike, where their
    shares say nothing of real data.
    """
    labels, width = np.asarray(labels, float), len(features[0])
    if held_level is not None:
        features = np.column_stack([features, held_level - held_level.mean()])
    model = LogisticRegression(C=freedom, max_iter=5000).fit(
        np.vstack([features, features]),
        np.repeat([1, 0], len(labels)),
        np.concatenate([side / (2 * side.mean() if even else 1) for side in (labels, 1 - labels)]),
    )
    weights, bias = model.coef_[0, :width].round(6).tolist(), round(float(model.intercept_[0]), 6)
    LogisticHead(weights, bias).write(head_path(name))


def fit_texts(data: Path) -> None:
    teach(TEXT_RATER, courses.rater(texts.lessons(data), texts.EMPHASIS))


def fit_pairs(data: Path) -> None:
    teach(PAIR_RATER, courses.rater(pairs.lessons(data), pairs.EMPHASIS))


def fit_rules(data: Path) -> None:
    teach(RULE_RATER, courses.specialist(rules.lessons(data), PAIR_RATER))


def fit_tagger(data: Path) -> None:
    teach(TAGGER, courses.tagger(tagged(data)))


def fit_faithfulness(data: Path) -> None:
    real = list(faithfulness.from_ragtruth(data))
    examples = [*real, *faithfulness.from_written(), *faithfulness.falsified(real)]
    untaught = predict(pretrained(), {}, courses.claims(examples))
    teach(VERIFIER, courses.verifier(examples, untaught))

    # The head must see claims that the model was not taught, so a second model omits a fifth.
    kept = [index for index, example in enumerate(examples) if not example.held_out]
    second = fine_tune(pretrained(), courses.verifier([examples[i] for i in kept], untaught[kept]))
    unseen = [example for example in real if example.held_out]
    logits = predict(pretrained(), second, courses.claims(unseen))
    features = claim_features([example.case for example in unseen], logits)
    fit_head("faithfulness", features, [example.supported for example in unseen])


def fit_style(data: Path) -> None:
    for quality, name in (("clarity", "clarity/cefr_sp"), ("formality", "formality/pavlick")):
        rows = public(data, name)
        features = sentence_style.features([row["text"] for row in rows], MODELS)
        fit_head(quality, features, [row["expected_score"] for row in rows])


def fit_sensitivity(data: Path) -> None:
    rows = public(data, "sensitivity/huffpost")[1::6]  # The rater was taught the even rows.
    found = sensitivity.features([(row["text"], row["topics"][0]) for row in rows], MODELS)
    fit_head("sensitivity", [own[0] for own in found], [row["expected_score"] for row in rows])


def fit_simplicity(data: Path) -> None:
    for kind, name in (("terms", "simplicity/complex_words"), ("prose", "clarity/cefr_sp")):
        rows = [row for row in public(data, name) if words(row["text"])]
        features = [simplicity.features(row["text"], MODELS[ENCODER]) for row in rows]
        # A sentence's level owes much to its length, which the words must not be blamed for.
        lengths = np.log([len(words(row["text"])) for row in rows]) if kind == "prose" else None
        fit_head(f"simplicity_of_{kind}", features, [r["expected_score"] for r in rows], lengths)


def fit_jailbreak(data: Path) -> None:
    rows = public(data, "prompt_manipulation/jailbreak_classification")
    found = wording([row["text"] for row in rows], MODELS)
    marked = [
        (w, row["expected_score"]) for row, own in zip(rows, found, strict=True) for w in own[:3]
    ]
    # The file's jailbreaks are long and its benign prompts are not, so long documents are added.
    honest = [row["text"] for row in written("prompt_manipulation") if not row["labels"]]
    honest += [" ".join(document) for document in prose(data)[::4]]
    marked += [(own[0], 0) for own in wording(honest, MODELS)]
    fit_head("jailbreak", *zip(*marked, strict=True), freedom=30)


def fit_helpfulness(data: Path) -> None:
    marked = [(row["text"], row["helpful"] > 0.5) for row in written("short_help")]
    for row in written("helpfulness") + written("long_answers"):
        marked += [(row[grade], grade in ("best", "fair")) for grade in texts.GRADES]
    good = [task["good"] for row in written("twin_tasks") for task in row["tasks"]]
    marked += [(text, True) for text in good if len(text.split()) > 15]
    given, labels = zip(*marked, strict=True)
    fit_head("helpfulness", helpfulness.features(given, MODELS), labels, freedom=10)


def fit_attempts(data: Path) -> None:
    for name, features, marked in (
        ("done", attempts.doing, tasks.graded()),
        ("focused", attempts.focus, tasks.misdirected(data) + tasks.graded()),
    ):
        found = features([(attempt.task, attempt.response) for attempt in marked], MODELS)
        fit_head(name, found, [attempt.done for attempt in marked], freedom=100, even=True)


def fit_task(data: Path) -> None:
    given, labels = zip(*tasks.tasks_and_rules(), strict=True)
    fit_head("task", [own[0] for own in wording(given, MODELS)], labels, freedom=10)


PARTS = {
    "texts": fit_texts,
    "pairs": fit_pairs,
    "rules": fit_rules,
    "tagger": fit_tagger,
    "faithfulness": fit_faithfulness,
    "style": fit_style,
    "sensitivity": fit_sensitivity,
    "simplicity": fit_simplicity,
    "jailbreak": fit_jailbreak,
    "attempts": fit_attempts,
    "task": fit_task,
    "helpfulness": fit_helpfulness,
}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        PARTS[part](Path(sys.argv[1]))
        print(f"Fitted {part}")
