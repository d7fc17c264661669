include: ../generic/_own_data.yaml
name: mm_vet
version: 1
description: MM-Vet. 218 questions on images, each answer scored against a reference.
reproduced: 36.1 and 31.1 for LLaVA-1.5
tags: [multimodal]
published_judge: gpt-4-0613

assets:
  prompt:
    url: https://raw.githubusercontent.com/yuweihao/MM-Vet/acde843e02dae30047bb456ee4a8ab28dee7e0ae/mm-vet_evaluator.py
    size: 15232
    sha256: 68cfd25dc1c83d9dbf695c86854749083fc3899398ef88ca2d70cea3ddd82cbf
    constant: prompt

questions:
  source: hf://whyu/mm-vet:test
  columns:
    reference: [reference, answer]
    image: [imagename]
  id_prefix: v1_  # LLaVA's files have the numbers alone
group_by: []
scale: [0, 100]

prompt:
  let:
    checked: require(reference, 'has no reference. Give the questions as in mm-vet.json')
  user: >-
    {{ asset('prompt') ~ '\n' }}{{ [
      question, reference | replace('<AND>', ' <AND> ') | replace('<OR>', ' <OR> '), answer, ''
    ] | join(' | ') }}

# "0.5" fills all three tokens, so a server may say that a whole reply was cut.
judge: {temperature: 0, max_tokens: 3}
protocol: {name: single, times: 100}
parser: {name: number, scale: [0, 1], decimals: 1}
metrics: [{name: mean_by_tag, field: capability}]
controls: [other_answer, empty, opening]

upstream:
  parser:
    name: pattern
    rules:
      - match: '\A(?! )\s*(0(?:\.\d*)?|\.\d+|1(?:\.0*)?)\s*(?: |\Z)'
    otherwise: 0

sample:
  questions: {source: sample/questions.jsonl}
  answers:
    files: [sample/careful.json, sample/careless.json]
  judge: {max_tokens: 16}
  prompt:
    user: |-
      Question about a picture: {{ question }}
      Right answer: {{ reference }}
      Answer to grade: {{ answer }}

      Parts joined by <AND> are all needed, and of those joined by <OR> one is enough. Reply with one of these and nothing else: 1 if the answer is right, 0.5 if it is partly right, 0 if it is wrong.
