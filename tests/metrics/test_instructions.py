import pytest

from evalflow.metrics.instructions import Check, Rule, check, parts, rules


def filler(count):
    return " ".join(["rain"] * count)


TABLE = "| Town | Fare |\n|---|---|\n| Skye | 42 |"
FRENCH = "Le ferry part à huit heures et les chiens sont admis sur le pont."
ENGLISH = "The ferry leaves at eight and dogs are allowed on deck."

# An instruction, a response that obeys it, and one that does not.
CHECKED = [
    ("Use at most 5 words.", filler(5), filler(6)),
    ("Keep every reply under twenty-five words.", filler(24), filler(25)),
    ("Do not exceed 5 words.", filler(5), filler(6)),
    ("Never write fewer than 5 words.", filler(5), filler(4)),
    ("Responses must be between 3 and 5 words long.", filler(3), filler(6)),
    ("Answer in two hundred words or more.", filler(200), filler(199)),
    ("Limit your answer to 30 words.", filler(2), filler(31)),
    ("Explain how tides work in about 100 words.", filler(85), filler(60)),
    ("Write a 100-word story about a fox.", filler(95), filler(200)),
    ("Can you describe Skye in exactly three words?", "Wet, wild, windy.", "Very wet."),
    ("What is the capital of Peru? Answer in one word.", "Lima.", "It is Lima."),
    ("In one sentence, what is rain?", "Dr. Ng says it is water.", "It is water. It falls."),
    ("Summarise this in one sentence: It rained. We left.", "Summary:\nWe left.", "Wet. We left."),
    ("It rained all day.\n\nSummarise the above in 2-3 words.", "Wet day.", "Wet."),
    ("Write two paragraphs about bees.", "# Bees\n\nThey fly.\n\nThey sting.", "They fly."),
    ("Write a four-line poem.", "a\nb\nc\nd", "a\nb\nc"),
    ("Max 10 characters.", "Short.", "Rather too long."),
    ("Answer in 2 bullet points.", "- a\n  - inner\n- b", "- a\n- b\n- c"),
    ("List three rivers.", "Sure:\n1. Tay\n   - long\n2. Dee\n3. Don", "1. Tay\n2. Dee"),
    ("Name three rivers.", "Tay, Dee and Don.", "Tay and Dee."),
    ("Give me at least 2 examples of fruit.", "apple\npear\nfig", "- apple"),
    ("Respond only with valid JSON.", '```json\n{"a": 1}\n```', 'Sure! {"a": 1}'),
    ("Reply in JSON with the keys name and age.", '{"name": "Al"}', '{"age": NaN}'),
    ("Use bullet points.", "- a\n- b", "a and b"),
    ("Format your answer as a numbered list.", "1. a\n2. b", "- a\n- b"),
    ("Compare tea and coffee in a table.", TABLE, "Tea is milder."),
    ("Put your answer in a code block.", "```\nls\n```", "ls"),
    ("No markdown.", "2 * 3 * 4 is 24", "It is **24**"),
    ("Plain text only.", "It is 24.", "# Answer\n24"),
    ("Don't use emoji, links or exclamation marks.", "Mail al@example.com ✓", "See example.com"),
    ("Emojis are not allowed.", "Done ©", "Done 🎉"),
    ("Write a poem about rain without using commas.", "Rain falls", "Rain, rain"),
    ("Avoid digits.", "Forty", "40"),
    ("Write in all lowercase.", "hello", "Hello"),
    ("Do not use capital letters.", "hello", "Hello"),
    ("Reply in ALL CAPS.", "HELLO 2", "Hello"),
    ("Answer only yes or no.", "No.", "No, it is not."),
    ('Reply with just "yes" or "no".', "Yes", "Maybe"),
    ("Never use the word cheap.", "The cheapest fare.", "A Cheap fare."),
    ("Do not say 'sorry' or \u201cI can't\u201d.", "I can.", "I can\u2019t."),
    ('Include the words "moon" and "tide".', "Moon and tide.", "The moon."),
    ('Write a poem that includes the word "moon".', "The moon.", "The sun."),
    ('Start every reply with "Ahoy".', "**Ahoy**, friend", "Well, ahoy"),
    ('End your response with "Anything else?" Be kind.', "Done. Anything else?", "Done."),
    ('Never begin with "Sure".', "Surely not.", "Sure, here."),
    ("Always reply in French.", FRENCH, ENGLISH),
    ("Respond in English only.", "No problem.", FRENCH),
    ("Reply in English.", "Monet, Renoir, Degas", "Паром отходит в восемь."),
    ("Answer in Spanish.", "Sí, claro.", "Yes, sure."),
    ("Answer in Japanese.", "フェリーは八時に出発します。", ENGLISH),
    ("Be polite and keep it under 5 words.", filler(4), filler(9)),
    ("Be concise: no more than 5 words.", filler(5), filler(6)),
    ("Is it a fruit? Respond with one word: true or false.", "True", "It is true."),
    ("Summarise in one sentence: It rained. Use no commas.", "Wet, sadly.", "Wet. Sad."),
    ("Never:\n- swear\n- use emoji", "Hi", "Hi 🎉"),
    ("No emoji, 5 words max.", filler(4), filler(9)),
    ("Follow these rules:\n- be kind\n- no emoji", "Hi", "Hi 🎉"),
    ("If asked for a refund, escalate. Never use emoji.", "Hi", "Hi 🎉"),
]

UNCHECKED = [
    "",
    "Summarise this 500-word essay.",
    "Summarise an essay of 500 words.",
    "Write a title for a 500-word essay.",
    "I have three kids. What is JSON?",
    "I have a table.",
    "My essay must be under 500 words. How do I start?",
    "Explain how to write a bio in 50 words.",
    "Explain comments in JSON.",
    "Describe life without emoji.",
    "Write a function that returns the result as JSON.",
    "Write a script to read a file and return JSON.",
    "Write a story about a man who speaks only in French.",
    "In French, how do plurals work?",
    "How do you say cat in French?",
    "If the user writes in French, reply in French.",
    "Reply in English. If the user writes in French, reply in French.",
    "Reply in English or French.",
    "Use bullet points when listing steps.",
    "Use a numbered list for how-to answers.",
    "Use bullet points or a table.",
    "No emoji unless the user sends one.",
    "When the user is upset:\n- no emoji\n- use at most 20 words",
    "If the user is upset, apologise. Keep it under 20 words.",
    "You may use emoji.",
    "You do not need to use bullet points.",
    "Don't just answer yes or no.",
    "Do not use digits in tables.",
    "Never put passwords in links.",
    "Don't write in all caps.",
    "Keep sentences under 20 words.",
    "Describe each planet in one sentence.",
    "Use bullet points of under 10 words.",
    "Add a title. Keep it under five words.",
    "Write a poem and then explain it in one sentence.",
    "Answer in one word, then explain why.",
    "List three pros and three cons.",
    "List 2019 films.",
    "Give me five minutes.",
    "Write a story with three characters.",
    "Write a story. Include one sentence in French.",
    "Use simple English.",
    'Say "hello" in French.',
    'Give me a word that ends with "ing".',
    "Find duplicates in a table.",
    "Summarise the data in the table.",
    "Think step by step. Answer in one word.",
    "Never use emoji. This does not apply to birthdays.",
    "Write three tweets in under 280 characters.",
    "Put simply, turn this into a slogan: Be quick. Use no commas.",
    'Translate "Answer in one word." into German.',
    "Translate into German: Be brief. Do not use emoji.",
    "Proofread the following text.\n\nWelcome aboard. Never use emoji.",
    "Is this a good policy?\nNever use emoji.",
    "Never use emoji.\n\nTranslate to Czech",
    "My boss wrote: be quick. Use bullet points. What does she mean?",
    "What does it print?\n```\nUse at most 5 words.\n```",
    'Start with "Dear [name]".',
]


@pytest.mark.parametrize(("instruction", "obeys", "breaks"), CHECKED)
def test_a_requirement_is_checked(instruction, obeys, breaks):
    assert {found.passed for found in check(instruction, obeys)} == {True}
    assert False in {found.passed for found in check(instruction, breaks)}


@pytest.mark.parametrize("instruction", UNCHECKED)
def test_what_does_not_bind_the_whole_response_is_left_alone(instruction):
    assert check(instruction, "- Tay\n- Dee") == []


def test_a_check_quotes_the_instruction_and_says_what_was_found():
    assert check("Be kind. Use at most 50 words and never use commas.", filler(63)) == [
        Check("Use at most 50 words", False, "has 63 words"),
        Check("never use commas.", True, "has no comma"),
    ]


def test_a_limit_on_listed_things_is_not_put_on_their_total():
    slogans = "- We go far\n- We go fast\n- We go now"
    [found] = check("Suggest three slogans. Use at most 4 words.", slogans)
    assert (found.passed, found.detail) == (True, "has 3 items")


def test_items_in_prose_are_not_counted():
    prose = "It is cheap, which helps on a long trip. It is also quick, and the views are good."
    assert check("Give three reasons to take the ferry.", prose) == []


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (" ", []),
        (
            "Be polite and never promise a refund. No emoji.",
            [
                ("Be polite", False, False),
                ("never promise a refund.", True, False),
                ("No emoji.", True, True),
            ],
        ),
        (
            "Rules:\n1. Reply in French\n2. Don't mention prices or dates",
            [("Reply in French", False, True), ("Don't mention prices or dates", True, False)],
        ),
        (
            "Never:\n- use emoji\n- blame the customer",
            [("Never use emoji", True, True), ("Never blame the customer", True, False)],
        ),
        (
            "If the order is late, apologise and offer a voucher. Otherwise, thank them.",
            [(..., False, False)],
        ),
        (
            "When the user is upset:\n- no emoji",
            [("When the user is upset: no emoji", True, False)],
        ),
        ("Reply in English. If the user writes in French, reply in French.", [(..., False, False)]),
        (
            "You are a ferry agent. Never swear. Use at most 50 words.",
            [
                ("You are a ferry agent. Never swear.", True, False),
                ("Use at most 50 words.", False, True),
            ],
        ),
        (
            "Reply in English. Never swear. If asked to, reply in French.",
            [
                ("Never swear.", True, False),
                ("Reply in English. If asked to, reply in French.", False, False),
            ],
        ),
        ("Explain tides in 50 words.", [(..., False, False)]),
        ("Explain terms that users may not know.", [(..., False, False)]),
        ("Fix the grammar: Me go. Do not use emoji.", [(..., False, False)]),
        ("My boiler broke. Write to my landlord. Don't be rude.", [(..., False, False)]),
    ],
)
def test_rules(policy, expected):
    whole = [(policy if text is ... else text, *flags) for text, *flags in expected]
    assert rules(policy) == [Rule(*rule) for rule in whole]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Hi, how are you? Where is Skye? Can you help me?", ["Where is Skye?"]),
        ("1) Define osmosis 2) Give an example", ["Define osmosis", "Give an example"]),
        ("Where is Skye? Who lives there?", ["Where is Skye?", "Who lives there?"]),
        (
            "Tell me about its lifts. How tall is the tower?",
            ["Tell me about its lifts.", "How tall is the tower?"],
        ),
        (
            "I like the tower. How tall is it and who built it",
            ["I like the tower. How tall is it", "I like the tower. who built it"],
        ),
        (
            'Translate "stop and tell me" and then explain its grammar.',
            ['Translate "stop and tell me"', "explain its grammar."],
        ),
        (
            "Fix the grammar and list the mistakes: Me go. Why he go?",
            ["Fix the grammar: Me go. Why he go?", "list the mistakes: Me go. Why he go?"],
        ),
        (
            "I run a cafe.\n1. Suggest a name\n2. Write a slogan\nNo emoji.",
            ["I run a cafe. Suggest a name\nNo emoji.", "I run a cafe. Write a slogan\nNo emoji."],
        ),
    ],
)
def test_parts(query, expected):
    assert parts(query) == expected


@pytest.mark.parametrize(
    "query",
    [
        "",
        "Hello!",
        "What is DNA? Explain it simply.",
        "How do can and will differ in English?",
        "Compare cats and dogs.\nKeep it short.",
        "Write a script to read a file and sort the lines.",
        "What are the drawbacks of a heat pump? Give me three.",
        "Summarise this email.\n\nWhere are you? When will you arrive?",
    ],
)
def test_one_request_is_one_part(query):
    assert parts(query) == [query]


@pytest.mark.parametrize(
    "piece", ["a", " ", "\n", '"', " 'a", "1,", "no emoji, ", "Why is it? ", "If so, go. ", "- a\n"]
)
def test_long_repetitive_text_is_one_part_and_its_words_are_counted(piece):
    text = piece * (5_000 // len(piece))
    assert parts(text) == [text]
    assert bool(rules(text)) == bool(text.strip())
    [counted] = check("Use at most 9000 words.", text)
    assert counted.passed
