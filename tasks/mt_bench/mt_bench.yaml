include: _mt_bench.yaml
name: mt_bench
version: 1
description: MT-Bench, single-answer grading. 80 two-turn questions, each turn rated 1 to 10.
reproduced: the scores of six Mamba models
tags: [mt, chat]

prompt:
  let:
    name: ('single-math-v1' if guided else 'single-v1') ~ ('-multi-turn' if turn > 1 else '')
    published: asset('prompts') | selectattr('name', 'eq', name) | first
  user: >-
    {{ published.prompt_template | fill(
      question=question, question_1=question_turns[0], question_2=question,
      answer=answer, answer_1=answer_turns[0], answer_2=answer,
      ref_answer_1=reference_turns[0], ref_answer_2=reference) }}

protocol: single
parser: rating
metrics: [mean_score]

upstream:
  parser:
    name: pattern
    rules:
      - match: '\[\[(\d+\.?\d*)\]\]'
      - match: '\[(\d+\.?\d*)\]'

embedded:
  protocol: single
  note: >-
    On single answers the embedded judge is only a little better than chance: Spearman 0.28
    against GPT-4's MT-Bench scores.

sample:
  prompt:
    user: |
      Grade the assistant's last answer in this conversation.

      {% for asked in question_turns %}User: {{ asked }}
      Assistant: {{ answer_turns[loop.index0] }}
      {% endfor %}
      A good last answer would be: {{ reference }}

      Give your reasons briefly. Then end with a line of the form "Rating: [[n]]", with n from 1 to 10.
