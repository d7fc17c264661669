include: _llmbar.yaml
name: llmbar_swap
version: 1
description: LLMBar with the Swap strategy. Where the two orders conflict, the judge weighs both cases.
reproduced: GPT-4's 94.5, 77.6, 88.0, 73.4 and 81.5
tags: [strategy]

assets:
  reasoned:
    url: https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/LLMEvaluator/evaluators/prompts/comparison/CoT.txt
    size: 1825
    sha256: fe8768534e491481426c55b6f17fb5df2f0e4b3621300487be3b8e4c4a01bed8
  swap:
    url: https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/LLMEvaluator/evaluators/prompts/swap_and_synthesize/Swap.txt
    size: 2040
    sha256: cefbd81e8adfd6f527b35197f43a3edd41c8a34053ae74df89aa97fbfa3abb99

protocol: reconcile
prompt:
  let: {published: asset('reasoned')}
judge: {max_tokens: 300}

steps:
  reconcile:
    prompt:
      let:
        other_way: >-
          {'Output (a)': 'Output (b)', 'Output (b)': 'Output (a)',
           'output (a)': 'output (b)', 'output (b)': 'output (a)'}
        for_a: arguments[0].text | substitute(other_way if arguments[0].swapped else {})
        for_b: arguments[1].text | substitute(other_way if arguments[1].swapped else {})
      system: "{{ asset('swap') | message('system') }}"
      user: >-
        {{ asset('swap') | message('user') | fill(input=question, output_1=answer_a,
           output_2=answer_b, explanation_1=for_a, explanation_2=for_b) }}
    judge: {max_tokens: 50}

upstream:
  parser:
    name: pattern
    rules:
      - {match: 'Output \(a\) is better.', value: A}
      - {match: 'Output \(b\) is better.', value: B}
    otherwise: tie
  steps:
    reconcile:
      parser:
        name: pattern
        rules:
          - {match: '(?:\A\s*|\n ?)Output \(a\)', value: A}
          - {match: '(?:\A\s*|\n ?)Output \(b\)', value: B}
        otherwise: tie

sample:
  prompt:
    user: |-
      Instruction: {{ question }}

      Output (a): {{ answer_a }}

      Output (b): {{ answer_b }}

      Say briefly which does what the instruction says. End with "Output (a) is better." or "Output (b) is better."
  steps:
    reconcile:
      prompt:
        system: null
        user: |-
          Instruction: {{ question }}

          Output (a): {{ answer_a }}

          Output (b): {{ answer_b }}

          The case for (a): {{ for_a }}

          The case for (b): {{ for_b }}

          Which case is right? Reply with "Output (a)" or "Output (b)" alone.
