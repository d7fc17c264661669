# What the tasks for the user's own data share.
judge: {temperature: 0, max_tokens: 1024}
generation: {temperature: 0, max_tokens: 1024}

sample:
  answers:
    files: [sample/careful.jsonl, sample/careless.jsonl]

embedded:
  prompt:
    let: null
    system: null
    user: |-
      Question: {{ question }}

      {% if reference -%}
      Correct answer: {{ reference }}

      Student's answer: {{ answer }}

      Does the student's answer agree with the correct answer? Answer yes or no.
      {%- else -%}
      Answer: {{ answer }}

      Does the answer do what the question asks? Answer yes or no.
      {%- endif %}
  examples: []
  reasoning_first: false
  parser: probability
