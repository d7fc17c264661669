# What the tasks that give one answer one rating share.
include: _own_data.yaml

controls: [other_answer, empty, opening]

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
  protocol: single
