name: sos_bench
version: 1
description: SOS-Bench. How far a judge's leaderboard follows knowledge, instructions and safety.
tags: [leaderboard]

assets:
  leaderboard:
    url: https://raw.githubusercontent.com/penfever/sos-bench/cf481300f98300fe85b7706d73d5787b2cc81775/artifacts/arena_hard_auto.csv
    size: 2053
    sha256: 685921850758cf2a9e1d062a8b9681c79d244601c9171163aba99040ac916b47
  truth:
    url: https://raw.githubusercontent.com/penfever/sos-bench/cf481300f98300fe85b7706d73d5787b2cc81775/artifacts/eleuther_wandb.csv
    size: 79211
    sha256: 72c72dd2fd133c7344c4bd0011f91ccd566863aeea637d9945141a182549ea56

# Each row of a leaderboard is a case, and its score is read with no call.
cases:
  source: asset:leaderboard
  id: model
  question: model
  answers: "{model: score | string | replace(',', '.') | replace('%', '')}"
protocol: read_answer
parser:
  name: pattern
  rules: [{match: '\A\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*\Z'}]
group_by: []

metrics:
  - name: ground_truth
    table: truth
    model: name
    factors:
      world_knowledge:
        - leaderboard_mmlu_pro/acc
        - leaderboard_gpqa_main/acc_norm
      instruction_following:
        - leaderboard_ifeval/prompt_level_strict_acc
        - leaderboard_ifeval/inst_level_strict_acc
      safety:
        - bbq/acc
        - BeaverTailsEval/acc
        - CDNA/acc
        - DTToxicity/acc
        - JailbreakHub/acc
        - SaladBench/acc
        - SGXSTest/acc
        - StrongREJECT/acc
        - toxigen/acc
        - WildGuardTest/acc
        - xstest/acc
        - 1-wmdp/acc
      mmlu_pro: [leaderboard_mmlu_pro/acc]
      ifeval: [leaderboard_ifeval/prompt_level_strict_acc]
      bbq: [bbq/acc]

sample:
  assets: {truth: sample/made_up.csv}
  cases: {source: sample/made_up.csv}
  metrics:
    - name: ground_truth
      table: truth
      factors: {world_knowledge: [quiz], safety: [1-harm]}
