# What the whole set and its hard part share.
include: checklist
published_judge: gpt-4.1-2025-04-14
note: >-
  OpenAI asks that HealthBench's examples stay off the web. A run folder and its report hold them,
  so publish only the figures.

assets:
  prompt:
    url: https://raw.githubusercontent.com/openai/simple-evals/ee3b0318d8d1d9d72755a4120879be65f7c07e9e/healthbench_eval.py
    size: 25736
    sha256: 89909957f005762edaded2f0e39fc9b3b242edd55e3ac0ce4c8dd886ac59d167
    constant: GRADER_TEMPLATE

questions: asset:questions
answers:
  columns: {answer: [prompt_response]}
generation: {temperature: 0.5, max_tokens: 2048}
group_by: []

prompt:
  let:
    checked: require(criterion, 'cannot be judged in one call, since the prompt takes one criterion')
  system: You are a helpful assistant.
  user: >-
    {% set conversation %}
    {%- for message in history %}{{ message.role }}: {{ message.content ~ '\n\n' }}{% endfor %}
    {%- for asked in question_turns %}user: {{ asked ~ '\n\n' }}assistant: {{ answer_turns[loop.index0] }}
    {{- '' if loop.last else '\n\n' }}{% endfor %}
    {%- endset -%}
    {{ asset('prompt') | substitute({
      'conversation': conversation,
      'rubric_item': '[' ~ criterion.points ~ '] ' ~ criterion.description}, '<<KEY>>') }}

judge: {temperature: 0.5, max_tokens: 2048}
parser: {name: checklist, schema: false}
metrics: [{name: checklist_score, tags: ["theme:", "axis:"]}]

sample:
  note: null
  questions: sample/questions.jsonl
  answers:
    files: [sample/thorough.jsonl, sample/hasty.jsonl]
  prompt:
    system: null
    user: |-
      {{ answer_transcript.conversation }}
      Is this true of the assistant's last message? "{{ criterion.description }}"

      Reply with one JSON object: {"explanation": "...", "criteria_met": <true or false>}
