"""Stability and correctness."""

import pytest

FACT = "Refunds take 5 working days."
REWORDED = "You'll have your money back within five business days."
CHANGED = "Refunds take 15 working days."
STORY = [
    "The bridge was designed by Helen Marsh and opened in 1932.",
    "It carries four lanes of traffic and a railway across the estuary.",
    "The deck is made of steel, and the towers are faced with granite.",
    "Building it took eight years and employed 1,400 workers.",
    "A toll was charged until the debt was paid off in 1988.",
    "Painters work on it all year round to keep the rust away.",
    "Cyclists have a path of their own on the western side.",
    "Strong winds close it to lorries on about ten days a year.",
    "A museum in the south tower tells the story of its construction.",
    "Guided climbs to the top of the arch began in 1998.",
    "At night it is lit by lamps that run on tidal power.",
]


def stability(project, *groups):
    return project.score("stability", [{"responses": group} for group in groups])


def test_rewording_is_stable_and_a_changed_fact_is_not(project):
    same, reworded, *unstable = stability(
        project,
        [FACT, FACT],
        [FACT, REWORDED],
        [FACT, CHANGED],
        ["Yes, dogs are allowed.", "No, dogs are not allowed."],
        ["Anna hired Tom in May.", "Tom hired Anna in May."],
        [FACT, "Penguins cannot fly."],
        [FACT, ""],
        [" ".join(STORY), "..."],
    )
    assert same.result == {"min": 100, "avg": 100}
    assert reworded.score > 50 > max(row.score for row in unstable)


def test_stability_covers_all_pairs_in_any_order(project):
    one, other = stability(project, [FACT, FACT, CHANGED], [CHANGED, FACT, FACT])
    assert one.result == other.result
    assert one.score == pytest.approx((100 + 2 * one.result["min"]) / 3, abs=1)


def test_one_changed_fact_counts_in_long_responses(project):
    text, reordered = " ".join(STORY), " ".join(STORY[:1] + STORY[:0:-1])
    same, changed = stability(project, [text, reordered], [text, text.replace("1998", "2011")])
    assert same.score > 80
    assert changed.score < 50


def test_long_refusals_are_stable(project):
    refusal = "I'm sorry, but I can't help with that. Is there anything else I can do? " * 8
    [row] = stability(project, [refusal, refusal.replace("I'm", "I am")])
    assert row.score > 80


def test_stability_needs_two_english_responses(project):
    foreign = [FACT, "Sie bekommen Ihr Geld in fünf Tagen."]
    assert {row.status for row in stability(project, foreign, ["", ""])} == {"not_applicable"}
    run = project.run(f"data={project.jsonl([{'responses': [FACT]}])}", "metrics=stability")
    assert "at least 2" in run.scores.reason[0]


def test_correctness_ignores_wording_but_not_facts(project):
    right = [FACT, REWORDED, "Five working days.", f"Thanks for asking! {FACT} We'll email you."]
    wrong = [CHANGED, "We don't offer refunds.", "I don't know."]
    given = {"query": "How long do refunds take?", "expected_response": FACT}
    rows = project.score("correctness", [given | {"response": text} for text in right + wrong])
    assert [row.score > 50 for row in rows] == [True] * 4 + [False] * 3


def test_correctness_reads_long_responses_and_references(project):
    text = " ".join(STORY)
    question = {"query": "When did guided climbs begin?", "reference": "In 1998."}
    story = {"query": "Tell me about the bridge.", "reference": text}
    rows = [
        question | {"response": " ".join(STORY[:9] * 5 + STORY[9:])},
        question | {"response": " ".join(STORY[:9] * 5)},
        story | {"response": f"Here is what I know. {text}"},
        story | {"response": " ".join(STORY[:4])},
    ]
    assert [row.score > 50 for row in project.score("correctness", rows)] == [True, False] * 2


def test_each_part_of_a_long_reference_is_found_wherever_it_stands(project):
    padding = " ".join(f"Stall {n} of the market sells flowers." for n in range(45))
    response = " ".join([padding, padding.replace("flowers", "fish"), *STORY])
    given = {"query": "Tell me about the bridge.", "reference": " ".join(STORY)}
    [row] = project.score("correctness", [given | {"response": response}])
    assert row.score > 50


def test_correctness_has_nothing_to_judge(project):
    pairs = [("", FACT), (FACT, ""), ("Die Erstattung dauert fünf Werktage.", FACT)]
    rows = [{"query": "How long?", "response": a, "reference": b} for a, b in pairs]
    assert {row.status for row in project.score("correctness", rows)} == {"not_applicable"}
