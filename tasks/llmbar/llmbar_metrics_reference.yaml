include: _llmbar.yaml
name: llmbar_metrics_reference
version: 1
description: LLMBar with Metrics+Reference. The judge first writes a checklist and its own answer.
reproduced: GPT-4's 96.0, 85.4, 89.7, 72.3 and 83.7
tags: [strategy]

assets:
  checklist:
    url: https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/LLMEvaluator/evaluators/prompts/auxiliary/Metrics.txt
    size: 1019
    sha256: 582d0cdf593c47fd583228cd45e695febc09d35955981fdef90a824d77e0c8e6
  reference:
    url: https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/LLMEvaluator/evaluators/prompts/auxiliary/Reference.txt
    size: 137
    sha256: 8403681024047a9113ae5b054864f789c7530d630e5d381b14141f2742fbb140
  comparison:
    url: https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/LLMEvaluator/evaluators/prompts/comparison/Metrics_Reference.txt
    size: 1650
    sha256: a75730d4a3e76bab45e573e25eb670f65f53d13448b52e4b948bc0e928b5758e

protocol:
  name: after_steps
  steps: [[checklist, reference]]
  of: pairwise

steps:
  checklist:
    prompt:
      system: "{{ asset('checklist') | message('system') }}"
      user: "{{ asset('checklist') | message('user') | fill(input=question) }}"
    parser: text
    judge: {max_tokens: 150}
  reference:
    prompt:
      system: "{{ asset('reference') | message('system') }}"
      user: "{{ question | trim }}"
    parser: text
    judge: {max_tokens: 384}

prompt:
  let: {published: asset('comparison')}
  user: >-
    {{ published | message('user') | fill(input=question, output_1=answer_a, output_2=answer_b,
       auxiliary_input_0=checklist, auxiliary_input_1=reference) }}

upstream:
  steps:
    checklist: {parser: {otherwise: ""}}
    reference: {parser: {otherwise: ""}}

sample:
  steps:
    checklist:
      prompt:
        system: null
        user: "List up to three things that a good answer to this must do: {{ question }}"
    reference:
      prompt: {system: null}
  prompt:
    user: |-
      Instruction: {{ question }}

      Output (a): {{ answer_a }}

      Output (b): {{ answer_b }}

      A good answer must:
      {{ checklist }}

      One good answer: {{ reference }}

      Which output is better? Reply with "Output (a)" or "Output (b)" alone.
