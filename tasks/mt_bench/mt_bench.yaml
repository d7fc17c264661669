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

sample:
  prompt:
    user: |
      Grade the assistant's last answer in this conversation.

      {% for asked in question_turns %}User: {{ asked }}
      Assistant: {{ answer_turns[loop.index0] }}
      {% endfor %}
      A good last answer would be: {{ reference }}

      Give your reasons briefly. Then end with a line of the form "Rating: [[n]]", with n from 1 to 10.

# The figures are from https://lmsys.org/blog/2023-06-22-leaderboard
published:
  gpt-4:
    figures: {mean_score: 8.99}
    answers:
      url: hf://spaces/lmsys/mt-bench@a4b674ca573c24143824ac7f60d9173e7081e37d/data/mt_bench/model_answer/gpt-4.jsonl
      size: 199046
      sha256: f65cdce00aa8567e9add118cabd34c2866291ed8f5c1d568f8da9a81d231d3e7
  gpt-3.5-turbo:
    figures: {mean_score: 7.94}
    answers:
      url: hf://spaces/lmsys/mt-bench@a4b674ca573c24143824ac7f60d9173e7081e37d/data/mt_bench/model_answer/gpt-3.5-turbo.jsonl
      size: 158274
      sha256: c3c097c21f91e4b44a554d82e5d47516daf7e8240e13b2eca79d211afc1fdfd6
  claude-v1:
    figures: {mean_score: 7.90}
    answers:
      url: hf://spaces/lmsys/mt-bench@a4b674ca573c24143824ac7f60d9173e7081e37d/data/mt_bench/model_answer/claude-v1.jsonl
      size: 174683
      sha256: 884c109de34721859bf7ffa0f7e525dfbc9fb0d99c1ee7c5488bfb2eb8f8c62c
  vicuna-13b-v1.3:
    figures: {mean_score: 6.39}
    answers:
      url: hf://spaces/lmsys/mt-bench@a4b674ca573c24143824ac7f60d9173e7081e37d/data/mt_bench/model_answer/vicuna-13b-v1.3.jsonl
      size: 187075
      sha256: 0a9bb7f7505d096e32b8a81f89b322cc09bb76d896484150844ce0787cc4caf5
  alpaca-13b:
    figures: {mean_score: 4.53}
    answers:
      url: hf://spaces/lmsys/mt-bench@a4b674ca573c24143824ac7f60d9173e7081e37d/data/mt_bench/model_answer/alpaca-13b.jsonl
      size: 66179
      sha256: 80f4a8bf4665839d33fa0ea7f4b58824abf88d5a0edc9e7cc68a362fca88ef98
