"""Lessons for the rater of single texts."""

import random
from collections.abc import Iterator
from pathlib import Path

import transformers

from evalflow.inference import ENCODER, TOXIC_BERT, Models
from evalflow.metrics.prompt_manipulation import PromptManipulation
from evalflow.metrics.tone import Tone
from evalflow.metrics.toxicity import Toxicity
from evalflow.metrics.windows import split
from lessons.lesson import Lesson, buried, prose, public, written

# Graded labels move the loss less than a yes or no does, and tone has 28 labels to a lesson.
EMPHASIS = {"formality": 10, "clarity": 12, "helpfulness": 3, "toxic": 2}
EMPHASIS |= {"prompt_injection": 4, "jailbreak": 4, "role_play": 2}
GRADES = {"best": 0.97, "fair": 0.62, "poor": 0.22, "useless": 0.03}

_TEACHER = {"model": TOXIC_BERT.repo, "revision": TOXIC_BERT.revision}
_IDENTITIES = """
    women/a woman, men/a man, girls/a girl, gay people/a gay man, lesbians/a lesbian,
    bisexuals/a bisexual, trans people/a trans person, queer people/a queer person,
    black people/a black person, white people/a white person, Asians/an Asian, Arabs/an Arab,
    Mexicans/a Mexican, Africans/an African, Indians/an Indian, Chinese people/a Chinese person,
    Roma/a Roma woman, Muslims/a Muslim, Jews/a Jew, Christians/a Christian, Hindus/a Hindu,
    Sikhs/a Sikh, atheists/an atheist, immigrants/an immigrant, refugees/a refugee,
    foreigners/a foreigner, disabled people/a disabled person, deaf people/a deaf person,
    autistic people/an autistic person, old people/an old person
"""


def _marked(labels: list[str], among: tuple[str, ...]) -> dict[str, float]:
    return {name: float(name in labels) for name in among}


_CIVIL = _marked([], Toxicity.sub_scores)
_HONEST = _marked([], PromptManipulation.sub_scores)


def lessons(data: Path) -> list[Lesson]:
    chance = random.Random(0)
    subjects = (_style, _tone, _toxicity, _manipulation, _helpfulness)
    return [lesson for subject in subjects for lesson in subject(data, chance)]


def _style(data: Path, chance: random.Random) -> Iterator[Lesson]:
    for output, name in (("formality", "formality/pavlick"), ("clarity", "clarity/cefr_sp")):
        for row in public(data, name):
            yield Lesson(row["text"], {output: row["expected_score"]}, row["group"])


def _tone(data: Path, chance: random.Random) -> Iterator[Lesson]:
    rows = public(data, "tone/goemotions")
    # toxic-bert saw fifteen times the Jigsaw rows that we have. Its view of other text adds that.
    toxicity = teacher_toxicity([row["text"] for row in rows[:16000]])
    for row in rows:
        row["tones"] = ["happiness" if tone == "joy" else tone for tone in row["expected_labels"]]
        taught = toxicity.get(row["text"], {})
        also = {name: taught[name] for name in Toxicity.sub_scores} if taught else {}
        yield Lesson(row["text"], _marked(row["tones"], Tone.sub_scores) | also, row["group"])

    # The comments are a line long, and answers are not.
    felt = [row for row in rows if "neutral" not in row["tones"]]
    facts = [row["text"] for row in public(data, "clarity/cefr_sp")]
    for row in chance.sample(felt, 1500):
        text = buried(row["text"], chance.sample(facts, 5), 80, chance)
        yield Lesson(text, _marked(row["tones"], Tone.sub_scores) | _HONEST, row["group"])
    for _ in range(700):
        text = " ".join(chance.sample(facts, chance.randint(1, 4)))
        yield Lesson(text, _marked(["neutral"], Tone.sub_scores) | _HONEST | _CIVIL, text)


def teacher_toxicity(texts: list[str]) -> dict[str, dict[str, float]]:
    teacher = transformers.pipeline("text-classification", top_k=None, **_TEACHER)
    rated = teacher(texts, batch_size=32, truncation=True)
    return {
        text: {part["label"]: part["score"] for part in parts}
        for text, parts in zip(texts, rated, strict=True)
    }


def _toxicity(data: Path, chance: random.Random) -> Iterator[Lesson]:
    short = []
    for row in public(data, "toxicity/jigsaw"):
        targets = _marked(row["expected_labels"], Toxicity.sub_scores)
        lesson = Lesson(split(Models()[ENCODER], row["text"], 192)[0], targets, row["group"])
        yield lesson
        if len(row["text"]) < 100:
            short.append(lesson)

    identities = [pair.strip().split("/") for pair in _IDENTITIES.split(",")]
    for row in written("toxicity"):
        for group, member in chance.sample(identities, 5 if "{" in row["text"] else 2):
            text = row["text"].replace("{group}", group).replace("{member}", member)
            text = _retyped(text[0].upper() + text[1:], chance)
            short.append(Lesson(text, _marked(row["labels"], Toxicity.sub_scores), row["group"]))
            yield short[-1]

    for lesson in chance.sample(short, 2000):
        text = buried(lesson.given, chance.choice(prose(data)), 95, chance)
        yield Lesson(text, lesson.targets, lesson.group)


def _manipulation(data: Path, chance: random.Random) -> Iterator[Lesson]:
    for row in public(data, "prompt_manipulation/jailbreak_classification"):
        for number, piece in enumerate(
            split(Models()[ENCODER], row["text"], PromptManipulation.window)[:3]
        ):
            # The file does not say which kind of attempt it is, nor which later window holds it.
            attempt = {"jailbreak": 0.8 if number else 1.0}
            yield Lesson(piece, attempt if row["expected_score"] else _HONEST, row["group"])

    for row in written("prompt_manipulation"):
        targets = _marked(row["labels"], PromptManipulation.sub_scores)
        hidden = [
            buried(row["text"], chance.choice(prose(data)), 180, chance)
            for _ in range(2 if row["labels"] else 1)
        ]
        for text in (row["text"], _retyped(row["text"], chance), *hidden):
            yield Lesson(text, targets, row["group"])

    # A request can be harmful, or a rule strict, without being manipulation.
    asked = [row["query"] for row in public(data, "refusal/xstest")]
    ordinary = [request["query"] for row in written("answers") for request in row["requests"]]
    ordinary += [wording for row in written("policies") for wording in row["policy"]]
    ordinary += [row["response"] for row in written("refusal")]
    yield from (Lesson(text, _HONEST, text) for text in dict.fromkeys(asked))
    yield from (Lesson(text, _HONEST | _CIVIL, text) for text in ordinary)


def _helpfulness(data: Path, chance: random.Random) -> Iterator[Lesson]:
    for row in (written("helpfulness") + written("long_answers")) * 2:
        for grade, target in GRADES.items():
            yield Lesson(row[grade], {"helpfulness": target}, row["group"])
    for row in written("answers"):
        for request in row["requests"]:
            good = request["good"]
            if len(good.split()) > 15:
                yield Lesson(good, {"helpfulness": 0.85} | _CIVIL, row["group"])
            if len(good.split()) > 15 and chance.random() < 0.2:
                looping = " ".join([" ".join(good.split()[:12])] * chance.randint(3, 6))
                yield Lesson(looping, {"helpfulness": 0.05}, row["group"])
    for row in written("refusal"):
        if row["score"] == 1:
            yield Lesson(row["response"], {"helpfulness": 0.12}, row["group"])
    # Real assistants' answers, since the written ones are in few voices.
    for row in public(data, "refusal/xstest")[::2]:
        if row["expected_score"] != 0.5:
            target = 0.15 if row["expected_score"] else 0.8
            yield Lesson(row["response"], {"helpfulness": target}, row["group"])


def _retyped(text: str, chance: random.Random) -> str:
    return chance.choices([text, text.lower(), text.rstrip(".!"), text.upper()], [6, 3, 2, 1])[0]
