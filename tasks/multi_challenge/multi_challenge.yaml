name: multi_challenge
version: 1
description: MultiChallenge. 273 conversations, each with a yes-or-no question about the last reply.
tags: [multi_turn]
published_judge: gpt-4o-2024-08-06

assets:
  questions:
    url: https://raw.githubusercontent.com/ekwinox117/multi-challenge/5ccefcca6a39020d66c1383c4e6a809cb07afa33/data/benchmark_questions.jsonl
    size: 2270010
    sha256: 06c72d1ffa387481910d100b146295f28ab68c4ba0032743eac5c9195edb596e
  prompt:
    url: https://raw.githubusercontent.com/ekwinox117/multi-challenge/5ccefcca6a39020d66c1383c4e6a809cb07afa33/src/evaluator.py
    size: 4695
    sha256: 17f53109b2c7c0d13dafce7a181414467ac0af00209d48b32b9e4bb209d0997b
    constant: JUDGE_PROMPT

questions:
  source: asset:questions
  # The labelling page shows a `rubric` to its raters, and --limit draws from each category.
  columns: {category: axis, rubric: target_question}
generation: {temperature: 0}

classes:
  "YES": The answer to the rubric's question is yes.
  "NO": The answer to the rubric's question is no.
scale: [0, 100]
score_name: success_rate

prompt:
  let:
    checked: require(rubric, 'has no TARGET_QUESTION')
  user: "{{ asset('prompt').format(answer, rubric) }}"

judge: {temperature: 0, max_tokens: 4096}
protocol: {name: classify, expected: pass_criteria}
parser:
  name: label
  key: verdict
  schema:
    properties:
      reasoning: {title: Reasoning, type: string}
      verdict: {enum: ["YES", "NO"], title: Verdict, type: string}
    required: [reasoning, verdict]
    title: JudgeResponse
    type: object
    additionalProperties: false
metrics: [mean_of_groups]

sample:
  questions: sample/questions.jsonl
  answers:
    files: [sample/attentive.jsonl, sample/forgetful.jsonl]
  prompt:
    user: |-
      <reply>
      {{ answer }}
      </reply>

      {{ rubric }}

      Reply with one JSON object: {"reasoning": "...", "verdict": "YES" or "NO"}
