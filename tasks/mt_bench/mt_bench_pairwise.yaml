include: _mt_bench.yaml
name: mt_bench_pairwise
version: 1
description: MT-Bench, pairwise. Against --baseline or between all pairs, in both orders.
tags: [mt, chat]

prompt:
  let:
    name: ('pair-math-v1' if guided else 'pair-v2') ~ ('-multi-turn' if turn > 1 else '')
    published: asset('prompts') | selectattr('name', 'eq', name) | first
  user: >-
    {{ published.prompt_template | fill(
      question=question, question_1=question_turns[0], question_2=question,
      answer_a=answer_a, answer_a_1=answer_a_turns[0], answer_a_2=answer_a,
      answer_b=answer_b, answer_b_1=answer_b_turns[0], answer_b_2=answer_b,
      ref_answer_1=reference_turns[0], ref_answer_2=reference) }}

protocol: pairwise
parser: verdict
metrics: [win_rate]

upstream:
  parser:
    name: pattern
    rules:
      - {match: '\[\[A\]\]', value: A}
      - {match: '\[\[B\]\]', value: B}
      - {match: '\[\[C\]\]', value: tie}

reward_model:
  protocol: {name: pair_by_scores, tie_margin: 0}

embedded: null  # on pairs it is no better than chance

sample:
  prompt:
    user: |
      Two assistants were asked the same things. Whose last answer is better?

      {% for asked in question_turns %}User: {{ asked }}
      Assistant A: {{ answer_a_turns[loop.index0] }}
      Assistant B: {{ answer_b_turns[loop.index0] }}
      {% endfor %}
      A good last answer would be: {{ reference }}

      Give your reasons briefly. Then put [[A]], [[B]], or [[C]] for a tie, alone on the last line.
