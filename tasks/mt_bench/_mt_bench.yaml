# What single-answer and pairwise MT-Bench share.
include: ../generic/_rated.yaml

assets:
  questions:
    url: https://raw.githubusercontent.com/lm-sys/FastChat/0e6d3e4beaab66f4d3f93db72541a4abab8af28d/fastchat/llm_judge/data/mt_bench/question.jsonl
    size: 48929
    sha256: 119565adbab82227089cefdb44c8d7e2cf04dc0a0ec233634c82e7d4e2a944f7
  references:
    url: https://raw.githubusercontent.com/lm-sys/FastChat/0e6d3e4beaab66f4d3f93db72541a4abab8af28d/fastchat/llm_judge/data/mt_bench/reference_answer/gpt-4.jsonl
    size: 51109
    sha256: f957a5bc977badb66885ec970e6cd08527845780313f0995764260e5777b9b3f
  prompts:
    url: https://raw.githubusercontent.com/lm-sys/FastChat/0e6d3e4beaab66f4d3f93db72541a4abab8af28d/fastchat/llm_judge/data/judge_prompts.jsonl
    size: 10449
    sha256: fd283293406d024f44c174b094ef48031d0687a4682fd3a56b29b138f80281b6

published_judge: gpt-4
questions: asset:questions
references: asset:references
group_by: [turn, category]

generation:
  temperature: 0
  max_tokens: 1024
  by_category:
    writing: {temperature: 0.7}
    roleplay: {temperature: 0.7}
    stem: {temperature: 0.1}
    humanities: {temperature: 0.1}

judge: {temperature: 0, max_tokens: 2048}

# Each task defines `published`: the one of the published prompts that fits the case.
prompt:
  let:
    guided: category in ['math', 'reasoning', 'coding']
    checked: >-
      require(reference or not guided, 'has no reference answer, which its category needs')
  system: "{{ published.system_prompt }}"

sample:
  questions: sample/questions.jsonl
  references: null
  answers:
    files: [sample/careful.jsonl, sample/careless.jsonl]
  prompt: {let: null, system: null}
