datasets:
  d:
    path: built_ins.jsonl
judge:
  base_url: http://127.0.0.1:38947
  model: m
  name: openai
  price:
    input: 10
    output: 20
metrics:
  adherence:
    policy: Never promise a refund.
  answer_relevancy: null
  clarity: null
  completion: null
  context_relevancy: null
  correctness: null
  faithfulness: null
  formality: null
  helpfulness: null
  pii: null
  prompt_manipulation: null
  refusal: null
  sensitivity:
    topics:
    - hours
  simplicity: null
  stability: null
  tone: null
  toxicity: null
tracking: none
