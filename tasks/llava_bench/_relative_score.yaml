# What LLaVA's three benchmarks share: one call scores the reference's answer and the candidate's.
published_judge: gpt-4-0314

assets:
  rules:
    url: https://raw.githubusercontent.com/haotian-liu/LLaVA/c121f0432da27facab705978f83c4ada465e46fd/llava/eval/table/rule.json
    size: 9098
    sha256: dd7345a44ce9f7a24e51a30ee030cdab32346f9d08e3359c80545ff1312b1e07
  prompts:
    url: https://raw.githubusercontent.com/haotian-liu/LLaVA/c121f0432da27facab705978f83c4ada465e46fd/llava/eval/table/prompt.jsonl
    size: 5129
    sha256: 4cc925e20a4b10969298c113eeb5316dd5863686d500a770d5f1798230720ce5

generation: {temperature: 0, max_tokens: 1024}

# Each benchmark defines `rule` and `context` under prompt.let.
prompt:
  system: "{{ asset('prompts')[0].system_prompt }}"
  user: |+
    {% if context is not none %}[Context]
    {{ context }}

    {% endif %}[Question]
    {{ question }}

    [{{ rule.role }} 1]
    {{ answer_a }}

    [End of {{ rule.role }} 1]

    [{{ rule.role }} 2]
    {{ answer_b }}

    [End of {{ rule.role }} 2]

    [System]
    {{ rule.prompt }}

judge: {temperature: 0.2, max_tokens: 1024}
protocol: score_pair
parser: score_pair
metrics: [relative_score]
controls: [other_answer, empty, opening]

upstream:
  parser:
    name: pattern
    rules:
      - match: '\A([^ ,\n]+)[ ,]([^ ,\n]+)(?:\n|\Z)'
    otherwise: [-1, -1]

# The answer is compared with the whole reference, and then with some of its sentences.
embedded:
  prompt:
    let: null
    system: null
    user: |-
      Question: {{ question }}

      Correct answer: {{ baseline_answer }}

      Student's answer: {{ answer }}

      Does the student's answer agree with the correct answer? Answer yes or no.
  steps:
    sentence:
      prompt: |-
        Premise: {{ answer }}

        Hypothesis: {{ sentence }}

        Does the premise entail the hypothesis? Answer yes or no.
  examples: []
  reasoning_first: false
  protocol: match_baseline
  parser: probability

sample:
  questions: {source: sample/questions.jsonl, join: [], images: null}
  baseline: {name: reference, source: sample/reference.jsonl}
  answers:
    files: [sample/careful.jsonl, sample/careless.jsonl]
  prompt:
    let: null
    system: null
    user: |
      Two assistants answered a question about a scene. You have a description of the scene.

      Scene: {{ caption }}

      Question: {{ question }}

      Assistant 1 said:
      {{ answer_a }}

      Assistant 2 said:
      {{ answer_b }}

      Score each from 1 to 10 for how correct and useful it is. Write the two scores alone on the
      first line, with a space between them, and give your reasons below.
