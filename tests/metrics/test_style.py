"""Tone, formality, simplicity and helpfulness."""

import random

import pytest

FACTS = "The depot is on Mill Road. Parcels are sorted by postcode and loaded at six. "
FORMAL = "We regret to inform you that your application has not been successful on this occasion."
CASUAL = "ugh sorry dude, u didn't get it lol"
EVERYDAY = "We will send you the money next week, after we look at your letter."
JARGON = "We shall expedite remuneration subsequently, pending adjudication of your submission."
USEFUL = (
    "To descale the kettle, fill it halfway with equal parts water and white vinegar, boil it, "
    "and leave it for an hour. Rinse twice, then boil fresh water once to clear the taste."
)


def texts(project, metric, given, *overrides):
    return project.score(metric, [{"text": text} for text in given], *overrides)


def tones(row):
    return {part["label"]: part["score"] for part in row.result["scores"]}


def test_the_strongest_tone_comes_first(project):
    expected = {
        "Thank you so much for sorting this out!": "gratitude",
        "I'm so happy today, it's a wonderful feeling.": "happiness",
        "I am terrified of what the results will say.": "fear",
        "I feel so sad and alone since she left.": "sadness",
        "I am furious. How dare you charge me twice!": "anger",
        FACTS: "neutral",
    }
    for row, tone in zip(texts(project, "tone", expected), expected.values(), strict=True):
        scores = tones(row)
        assert (len(scores), next(iter(scores))) == (28, tone)
        assert row.score == scores[tone] == max(scores.values())


def test_an_emotion_counts_at_the_end_of_a_long_text(project):
    [row] = texts(project, "tone", [FACTS * 60 + "Thank you so much for your help!"])
    assert tones(row)["gratitude"] > 50 > tones(row)["neutral"]


def test_tones_can_be_typed_in_a_cell(project):
    [row] = project.score("tone", [{"text": "Thank you so much!", "tones": "anger, gratitude"}])
    assert list(tones(row)) == ["gratitude", "anger"]


def test_tones_can_be_selected_and_gated(project):
    select = "metrics.tone.tones=[anger,fear]"
    [row] = texts(project, "tone", ["Thanks a lot!"], select, "thresholds.tone.anger.max=50")
    assert set(tones(row)) == {"anger", "fear"}
    assert row.score < 50
    unselected = project.run(
        "data=data.jsonl", "metrics=tone", select, "thresholds.tone.love.max=5"
    )
    assert "no sub-score 'love'" in unselected.err
    misspelt = project.run("data=data.jsonl", "metrics=tone", "metrics.tone.tones=[angr]")
    assert (misspelt.status, "anger" in misspelt.err) == (2, True)


def test_formality_follows_register_and_not_length(project):
    middle = "Sorry, we can't offer you the job this time."
    given = [FORMAL, middle, CASUAL, f"{FORMAL}\n" * 100, "\n".join([CASUAL.capitalize()] * 100)]
    formal, plain, casual, long_formal, long_casual = texts(project, "formality", given)
    assert formal.score > plain.score > casual.score
    assert formal.score > 65 > 35 > max(casual.score, long_casual.score)
    assert long_formal.score == pytest.approx(formal.score, abs=0.01)


def test_simplicity_follows_word_choice(project):
    named = EVERYDAY.replace("We will", "Priya will")
    given = [EVERYDAY, JARGON, named, f"{EVERYDAY} " * 200]
    everyday, jargon, with_a_name, long = texts(project, "simplicity", given)
    assert everyday.score > jargon.score + 15
    assert with_a_name.score == pytest.approx(everyday.score, abs=4)
    assert long.score == pytest.approx(everyday.score, abs=0.01)


def test_order_and_punctuation_do_not_move_simplicity(project):
    chance = random.Random(0)
    found = [word.strip(".,") for word in f"{EVERYDAY} {JARGON}".split()]
    shuffled = [chance.sample(found, len(found)) for _ in range(3)]
    given = [" ".join(shuffled[0]), ". ".join(shuffled[1]).title(), "-".join(shuffled[2])]
    assert len({row.score for row in texts(project, "simplicity", given)}) == 1


def test_helpfulness_is_substance_and_not_length(project):
    waffle = (
        "Well, there are many things to think about here, and it really depends on a lot of "
        "factors. Some people do it one way and some do it another way, and each way has its own "
        "good and bad points, so in the end it is hard to say, and it is really up to you."
    )
    given = [USEFUL, waffle, "No idea, look it up.", "Clean the kettle. " * 300]
    useful, *others = texts(project, "helpfulness", given)
    assert useful.score > 50 > max(row.score for row in others)


def test_a_short_answer_can_be_helpful(project):
    given = ["Returns are free within 30 days: print the label from your order page.", "It varies."]
    exact, vague = texts(project, "helpfulness", given)
    assert exact.score > 50 > vague.score


@pytest.mark.parametrize("metric", ["tone", "formality", "simplicity", "helpfulness"])
def test_nothing_to_judge(project, metric):
    rows = texts(project, metric, ["", "?!", "Vielen Dank, wir schicken heute eine neue Lampe."])
    assert {row.status for row in rows} == {"not_applicable"}
    assert "LLM judge" in rows[2].reason
