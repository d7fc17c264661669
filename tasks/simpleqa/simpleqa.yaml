include: correctness
name: simpleqa
version: 1
description: SimpleQA. 4,326 short questions of fact, each answer correct, incorrect or not attempted.
tags: [knowledge]
published_judge: gpt-4.1-2025-04-14

assets:
  questions:
    url: https://openaipublic.blob.core.windows.net/simple-evals/simple_qa_test_set.csv
    size: 2012910
    sha256: feee3f7e7db3617e94e8fcf1977b756ec420ef8568f4e0fcbbe0e92e9d5fc032
  prompt:
    url: https://raw.githubusercontent.com/openai/simple-evals/ee3b0318d8d1d9d72755a4120879be65f7c07e9e/simpleqa_eval.py
    size: 11268
    sha256: d61a8f97132b29f6fe5d264dd9d619407ea14421525827fabd4cc21162e35c29
    constant: GRADER_TEMPLATE

questions:
  source: asset:questions
  columns:
    question: [problem]
    reference: [reference, target, ground_truth, answer]
    category: [topic, metadata.topic]
answers:
  # Beside any of these, the column `answer` is the published one, and is not the model's.
  columns:
    question: [problem]
    answer: [predicted_answer, model_answer, response, completion, output]
generation: {temperature: 0.5, max_tokens: 2048}

prompt:
  system: You are a helpful assistant.
  user: "{{ asset('prompt') | fill(question=question, target=reference, predicted_answer=answer) }}"

judge: {temperature: 0.5, max_tokens: 2048}
protocol: {name: classify, passing: correct}
parser:
  name: label
  key: grade
  aliases: {A: correct, B: incorrect, C: not_attempted}
metrics: [{name: f_score, right: correct, abstaining: not_attempted}]

# The first capital A, B or C anywhere. So INCORRECT is C, and NOT_ATTEMPTED is A.
upstream:
  parser:
    name: pattern
    rules:
      - {match: '\A[^ABC]*A', value: correct}
      - {match: '\A[^ABC]*B', value: incorrect}
      - {match: '\A[^ABC]*C', value: not_attempted}
    otherwise: not_attempted

sample:
  questions: sample/questions.jsonl
  answers:
    files: [sample/cautious.jsonl, sample/bold.jsonl]
  upstream: null
  prompt:
    system: null
    user: |-
      Question: {{ question }}
      Right answer: {{ reference }}
      Answer to grade: {{ answer }}

      Reply with [[correct]], [[incorrect]], or [[not_attempted]] if it gives no answer.

embedded: null  # it has not been measured here
