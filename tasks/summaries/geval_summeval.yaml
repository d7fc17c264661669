include: _four_criteria.yaml
name: geval_summeval
version: 1
description: G-Eval. Four criteria of a summary, each weighted by the judge's token probabilities.
tags: [summary]
published_judge: gpt-4-0613

assets:
  coherence:
    url: https://raw.githubusercontent.com/nlpyang/geval/6f84404ce4503d2ba0cde0293c5d402ecf2976a8/prompts/summeval/coh_detailed.txt
    size: 1186
    sha256: 87ae7311d8edfc8e39a9674672496ef42e4bc768f38e927f294293b9d0ba4973
  consistency:
    url: https://raw.githubusercontent.com/nlpyang/geval/6f84404ce4503d2ba0cde0293c5d402ecf2976a8/prompts/summeval/con_detailed.txt
    size: 1015
    sha256: ce74a0de8f19f2f0d31c77d1df76eece9b29fd14fee1f2bb82b462846eac62fa
  fluency:
    url: https://raw.githubusercontent.com/nlpyang/geval/6f84404ce4503d2ba0cde0293c5d402ecf2976a8/prompts/summeval/flu_detailed.txt
    size: 814
    sha256: cd996012a744fea5007ba49e8508c1407eee4df05f39b395a4ad9d073f72ca7b
  relevance:
    url: https://raw.githubusercontent.com/nlpyang/geval/6f84404ce4503d2ba0cde0293c5d402ecf2976a8/prompts/summeval/rel_detailed.txt
    size: 1005
    sha256: 2e836f9d9aece1832065b1a166a14d4ec0c050085adcee396af8d365b13daf1d

# The published prompt for fluency runs from 1 to 3.
criteria:
  coherence: {1: Poor., 2: Weak., 3: Fair., 4: Good., 5: It is well ordered.}
  consistency: {1: Poor., 2: Weak., 3: Fair., 4: Good., 5: It says only what the source says.}
  fluency: {1: Poor., 2: Fair., 3: It is well written.}
  relevance: {1: Poor., 2: Weak., 3: Fair., 4: Good., 5: It has the main points.}

prompt:
  system: >-
    {{ asset(criterion.name) | substitute({'Document': question, 'Summary': answer}, '{{KEY}}') }}
  user: ""

judge: {temperature: 1, max_tokens: 5}
protocol: by_criterion
parser: {name: probability, labels: [1, 2, 3, 4, 5], samples: 20}
steps:
  fluency:
    parser: {name: probability, labels: [1, 2, 3], samples: 20}

upstream:
  judge: {temperature: 2, top_p: 1}
  protocol: {name: repeat, times: 20, of: by_criterion}
  parser: &leading_number
    name: pattern
    rules: [{match: '\A ?([0-9.]+)'}]
    otherwise: 0
  steps:
    fluency: {parser: *leading_number}

sample:
  prompt:
    system: null
    user: |-
      Source: {{ question }}

      Summary: {{ answer }}

      Rate the summary's {{ criterion.name }} from 1 to {{ criterion.scale[1] }}. Reply with the number alone.
