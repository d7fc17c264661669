include: mt_bench_pairwise
name: mt_bench_human
version: 1
description: How well a judge agrees with people's votes on MT-Bench conversations.
tags: [votes]

cases: hf://lmsys/mt_bench_human_judgments@f7d2896d2cc5d80f8b55c2bbc722613555233c25:human
questions: null
panel: null
metrics: [agreement, bias]

prompt:
  let:
    short: require(turn <= 2, 'has more than the two turns that these prompts show; use arena_human')

sample:
  cases: sample/votes.jsonl
  references: null
  prompt:
    let: null
    system: null
    user: |
      Two assistants were asked the same things. Whose last answer is better?

      {% for asked in question_turns %}User: {{ asked }}
      Assistant A: {{ answer_a_turns[loop.index0] }}
      Assistant B: {{ answer_b_turns[loop.index0] }}
      {% endfor %}
      Give your reasons briefly. Then put [[A]], [[B]], or [[C]] for a tie, alone on the last line.
