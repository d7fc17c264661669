name: hle
version: 1
description: Humanity's Last Exam. 2,500 hard questions with one right answer, some with an image.
tags: [exam]
published_judge: o3-mini-2025-01-31
note: >-
  The authors ask that these questions stay out of training data. A run folder and its report hold
  them, so publish only the figures.

assets:
  prompt:
    url: https://raw.githubusercontent.com/centerforaisafety/hle/26dca2e253b405105b4c3d8c2f5af06f86f90c66/hle_eval/run_judge_results.py
    size: 7858
    sha256: a796e74d6e58beab3bd88f46182f599443a102308b2d1c7e0b4b22f578468446
    constant: JUDGE_PROMPT
  system:
    url: https://raw.githubusercontent.com/centerforaisafety/hle/26dca2e253b405105b4c3d8c2f5af06f86f90c66/hle_eval/run_model_predictions.py
    size: 4125
    sha256: d2062d8afcfb8968f350bbae953e897d4303a6f72a4ae7d97b7db0137a333b17
    constant: SYSTEM_PROMPT

questions:
  source: hf://cais/hle@5a81a4c7271a2a2a312b9a690f0c2fde837e4c29:test
  columns:
    reference: [reference, answer]
answers:
  # Beside any of these, the column `answer` is the published one, and is not the model's.
  columns:
    answer: [response, model_answer, completion, output]
generation: {system: asset:system, image_last: true}

classes: [correct, incorrect]
positive: correct
scale: [0, 100]
score_name: accuracy

prompt: "{{ asset('prompt') | fill(question=question, correct_answer=reference, response=answer) }}"

judge: {max_tokens: 4096}
protocol: {name: classify, passing: correct}
parser:
  name: label
  key: correct
  aliases: {yes: correct, no: incorrect}
  schema:
    properties:
      extracted_final_answer: {title: Extracted Final Answer, type: string}
      reasoning: {title: Reasoning, type: string}
      correct: {enum: [yes, no], title: Correct, type: string}
      confidence: {title: Confidence, type: integer}
      strict: {const: true, title: Strict, type: boolean}
    required: [extracted_final_answer, reasoning, correct, confidence, strict]
    title: ExtractedAnswer
    type: object
    additionalProperties: false
metrics: [mean_score, calibration_error]
controls: [other_answer, empty, opening]

upstream:
  metrics: [mean_score, {name: calibration_error, skip_last_bin: true}]

sample:
  note: null
  questions: sample/questions.jsonl
  answers:
    files: [sample/modest.json, sample/boastful.json]
  prompt: |-
    Question: {{ question }}
    Right answer: {{ reference }}
    Answer to grade: {{ answer }}

    Reply with one JSON object. In "correct", say "yes" if the two answers agree, and else "no". In "confidence", give the percentage that the graded answer states, or 100 if it states none.
