include: ../generic/_own_data.yaml
name: wildbench
version: 2
description: WildBench v2. 1,024 requests from real users, each rated with its own checklist.
reproduced: the WB-Scores 32.28 and -5.25
tags: [wild]
published_judge: gpt-4o-2024-05-13

assets:
  prompt:
    url: https://raw.githubusercontent.com/allenai/WildBench/d6b8dcaf377d173d031980f97c16e1a82618c03d/evaluation/eval_template.score.v2.md
    size: 2229
    sha256: c5984ae77b009f8dad0e8e37093348345f4e8d3099ce812bd7799ef7b73f005f

questions:
  source: hf://allenai/WildBench/v2@7c05c1b4550282b2ed6a2e6ac5db069f1e07df5c:test
  columns: {id: [session_id], question: [conversation_input], reference: ""}
  fields:
    tag_names: "[fields.get('primary_tag')] + (fields.get('secondary_tags') | as_list or [])"
    group: >-
      [('Creative Tasks' if tag_names | select('in', ['Creative Writing', 'Editing', 'Brainstorming', 'Role playing', 'Others']) | list else none),
       ('Planning & Reasoning' if tag_names | select('in', ['Planning', 'Reasoning']) | list else none),
       ('Math & Data Analysis' if tag_names | select('in', ['Math', 'Data Analysis']) | list else none),
       ('Information/Advice seeking' if tag_names | select('in', ['Information seeking', 'Advice seeking']) | list else none),
       ('Coding & Debugging' if 'Coding & Debugging' in tag_names else none)] | select | list
answers:
  columns: {id: [session_id], answer: [model_output]}
generation: {temperature: 0, max_tokens: 4096}
group_by: []

prompt:
  let:
    points: checklist | as_list
    checked: require(points is not string, 'must have a list of texts as its `checklist`')
  user: >-
    {% set earlier %}
    {%- for message in history if message.role in ('user', 'assistant') %}
    {{- message.role | upper }}: {{ message.content ~ '\n\n' }}{% endfor %}
    {%- for asked in question_turns[:-1] %}USER: {{ asked ~ '\n\n' }}ASSISTANT: {{ answer_turns[loop.index0] ~ '\n\n' }}{% endfor %}
    {%- endset -%}
    {% set listed %}{% for point in points %}- {{ point ~ '\n' }}{% endfor %}{% endset -%}
    {{ asset('prompt') | substitute(
      {'history': earlier, 'user_query': question, 'model_output': answer, 'checklist': listed},
      '{$KEY}') }}

judge: {temperature: 0, max_tokens: 1024}
protocol: {name: single, empty: 1}
parser: json_score
controls: [other_answer, opening]
metrics:
  - name: mean_by_tag
    score_name: wb_score
    zero: 5
    times: 20
    field: group
    weights:
      Creative Tasks: 0.5
      Planning & Reasoning: 1.25
      Math & Data Analysis: 1
      Information/Advice seeking: 0.75
      Coding & Debugging: 1.25
    skip_empty: true
    skip_ending: ... (truncated)

# Upstream writes the 1 for an empty answer, but then asks the judge and keeps its score.
upstream:
  protocol: single

sample:
  questions: sample/questions.jsonl
  answers:
    files: [sample/careful.jsonl, sample/careless.jsonl]
  parser: rating
  prompt:
    user: |-
      {{ answer_transcript.conversation }}
      Grade the assistant's last message. These questions may help:
      {% for point in points %}- {{ point }}
      {% endfor %}
      Give your reasons briefly. Then end with a line of the form "Rating: [[n]]", with n from 1 to 10.
