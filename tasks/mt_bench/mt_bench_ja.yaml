include: mt_bench
name: mt_bench_ja
version: 1
description: Japanese MT-Bench. The first turn of 80 questions, rated 1 to 10.
tags: [chat]

assets:
  questions:
    url: https://raw.githubusercontent.com/Stability-AI/FastChat/e37eb28ee490480f6f4989274ed47c55f7dfce82/fastchat/llm_judge/data/japanese_mt_bench/question_full.jsonl
    size: 42260
    sha256: 8f56c8bd5ff93d2120409bc8f77f0020e673c74548c9637f2aace12a323834e5
  references:
    url: https://raw.githubusercontent.com/Stability-AI/FastChat/e37eb28ee490480f6f4989274ed47c55f7dfce82/fastchat/llm_judge/data/japanese_mt_bench/reference_answer/gpt-4.jsonl
    size: 164189
    sha256: 0631685c4ebc66390970588b658e4d19047fafb0a00ec1d841616686c07b0d6b
  prompts:
    url: https://raw.githubusercontent.com/Stability-AI/FastChat/e37eb28ee490480f6f4989274ed47c55f7dfce82/fastchat/llm_judge/data/judge_ja_prompts.jsonl
    size: 2449
    sha256: a3ef723f4e282ced514c8919773549675f0c0f87a61e5a5f46c320b048803b40

# The published prompts are for the first turn only.
turns: 1
group_by: [category]

sample:
  questions: sample/ja_questions.jsonl
  answers:
    files: [sample/ja_careful.jsonl, sample/ja_careless.jsonl]

embedded: null  # it cannot read Japanese
