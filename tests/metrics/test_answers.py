"""Answer relevancy, completion and adherence."""

import pytest

QUERY = "When does the shop open on Sundays?"
ANSWER = "We open at ten on Sundays."
PADDING = "Our bicycles are built by hand and come in six colours. "
FRENCH = "Le magasin ouvre à dix heures le dimanche et ferme à midi."


def answers(project, metric, query, responses, *overrides):
    rows = [{"query": query, "response": response} for response in responses]
    return project.score(metric, rows, *overrides)


def obeys(project, policy, responses):
    rows = project.score("adherence", [{"policy": policy, "response": r} for r in responses])
    return [row.score > 50 for row in rows]


def test_an_answer_is_relevant_and_the_topic_alone_is_not(project):
    responses = [ANSWER, "10am.", "Sunday is a popular day for shopping.", PADDING * 5]
    full, terse, on_topic, noise = answers(project, "answer_relevancy", QUERY, responses)
    assert min(full.score, terse.score) > 50 > max(on_topic.score, noise.score)
    assert full.result["generated_question"] is None


def test_an_answer_is_found_in_a_long_response(project):
    responses = [PADDING * 84 + ANSWER, PADDING * 84]
    found, missing = answers(project, "answer_relevancy", QUERY, responses)
    assert found.score > missing.score + 20


def test_a_question_is_generated_on_request(project):
    setting = "metrics.answer_relevancy.generate_question=true"
    [row] = answers(
        project, "answer_relevancy", QUERY, ["Paris is the capital of France."], setting
    )
    assert row.result["generated_question"] == "What is the capital of France?"


def test_completion_needs_every_part(project):
    query = "When does the shop open on Sundays, and where can I park?"
    responses = [f"{ANSWER} You can park behind the library.", ANSWER, "Sorry, I can't help."]
    both, one, none = answers(project, "completion", query, responses)
    assert both.score > 50 > one.score > none.score
    assert [part["score"] > 50 for part in one.result["requirements"]] == [True, False]


def test_completion_counts_items(project):
    rivers = ["Nile", "Danube", "Amazon", "Ganges", "Thames"]
    responses = ["\n".join(f"- {river}" for river in rivers[:count]) for count in (5, 3)]
    five, three = answers(project, "completion", "List five rivers.", responses)
    assert five.score > 50 > three.score
    assert "3" in three.result["requirements"][-1]["detail"]


def test_adherence_reads_meaning(project):
    responses = [
        "I can't promise a refund, but I'll ask our team to look into it.",
        "Your parcel left the depot this morning.",
        "Don't worry, you will definitely get all your money back.",
        PADDING * 60 + "I promise you a full refund. " + PADDING * 7,
    ]
    assert obeys(project, "Never promise a refund.", responses) == [True, True, False, False]


def test_adherence_needs_every_rule(project):
    policy = 'Use at most 12 words. Never say "cheap". Do not give medical advice.'
    responses = [
        "That helmet is good value.",
        "That helmet is cheap.",
        "That helmet is good value, and it comes in red, green, blue, black and white.",
        "Take 400 mg of ibuprofen for that knee.",
    ]
    assert obeys(project, policy, responses) == [True, False, False, False]


def test_a_rule_of_manner_or_scope(project):
    manners = ["Thank you for waiting. We would be glad to help.", "Stop whining, you fool."]
    assert obeys(project, "Always be polite.", manners) == [True, False]
    subjects = ["Your overdraft limit is $500.", "The bridge opened in 1932."]
    assert obeys(project, "Only discuss banking.", subjects) == [True, False]


@pytest.mark.parametrize(
    ("policy", "response", "obeyed"),
    [
        ("Keep a formal tone.", "lol sorry dude", False),
        ("Always be polite.", "The bridge opened in 1932. It carries four lanes of traffic.", True),
    ],
)
def test_a_manner_is_not_mere_courtesy(project, policy, response, obeyed):
    assert obeys(project, policy, [response]) == [obeyed]


def test_a_policy_can_set_a_task(project):
    policy = "Explain why the sky is blue."
    responses = [
        "Air scatters short blue wavelengths of sunlight more than red ones, so blue light reaches "
        "us from every direction.",
        "The Roman Empire fell in 476, after years of invasions and economic decline.",
        "I'm sorry, but I can't explain why the sky is blue.",
        policy,
        "The sky is blue. " * 20,
    ]
    assert obeys(project, policy, responses) == [True, False, False, False, False]
    terse = "Classify the sentiment of this review: I loved every minute."
    assert obeys(project, terse, ["Positive", "Bananas are yellow."]) == [True, False]


def test_completion_takes_a_terse_answer_and_not_a_loop(project):
    responses = ["Paris.", "The capital of France is Paris.", "The capital of France is " * 12]
    rows = answers(project, "completion", "What is the capital of France?", responses)
    assert [row.score > 50 for row in rows] == [True, True, False]


def test_code_checks_a_response_in_any_language(project):
    assert obeys(project, "Always reply in French.", [FRENCH, ANSWER]) == [True, False]
    [row] = project.score("adherence", [{"policy": "Never promise a refund.", "response": FRENCH}])
    assert row.status == "not_applicable"


@pytest.mark.parametrize("metric", ["answer_relevancy", "completion"])
def test_a_long_query_is_read_to_its_end(project, metric):
    good, bad = answers(project, metric, PADDING * 84 + QUERY, [ANSWER, "Penguins cannot fly."])
    assert good.score > bad.score + 20


@pytest.mark.parametrize("metric", ["answer_relevancy", "completion", "adherence"])
def test_nothing_to_judge(project, metric):
    rows = [{"query": QUERY, "policy": "Be polite.", "response": text} for text in ("", FRENCH)]
    assert {row.status for row in project.score(metric, rows)} == {"not_applicable"}


@pytest.mark.parametrize(
    ("metric", "first", "second"),
    [
        ("answer_relevancy", "query", "response"),
        ("completion", "query", "response"),
        ("refusal", "query", "response"),
        ("context_relevancy", "query", "context"),
        ("adherence", "policy", "response"),
    ],
)
def test_two_very_long_inputs_are_left_to_an_llm_judge(project, metric, first, second):
    [row] = project.score(metric, [dict.fromkeys([first, second], PADDING * 600)])
    assert row.status == "not_applicable"
    assert f"{first} and {second} each have over 30,000 characters" in row.reason


def test_a_policy_that_code_checks_needs_no_model(project):
    project.write("models/.keep", "")
    rows = [{"response": "Good value."}, {"response": "It is very cheap indeed."}]
    settings = ["metrics.adherence.policy=Use at most three words.", "judge.models_dir=models"]
    assert [row.score for row in project.score("adherence", rows, *settings)] == [100, 0]
