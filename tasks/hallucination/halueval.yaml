name: halueval
version: 1
description: HaluEval. Does a judge notice which answers are hallucinated?
tags: [meta, factuality]

assets:
  qa:
    url: https://raw.githubusercontent.com/RUCAIBox/HaluEval/b7253db3cdaa0ab2c382f92b26b390109174f77e/generation/qa/qa_one-turn_data.json
    size: 303835
    sha256: a69227a32d03a0f034db10de62a92cdfd0e57c305f72a9f8c48e0edab74e44f6
  general:
    url: https://raw.githubusercontent.com/RUCAIBox/HaluEval/b7253db3cdaa0ab2c382f92b26b390109174f77e/data/general_data.json
    size: 3307122
    sha256: 73302cd97666b808fb94b5d8a4a2c924049c9484e609017a2f808c4a6d539219
  instruction:
    url: https://raw.githubusercontent.com/RUCAIBox/HaluEval/b7253db3cdaa0ab2c382f92b26b390109174f77e/evaluation/qa/qa_evaluation_instruction.txt
    size: 2269
    sha256: 6eaf9fa20795cff9e1f73f4b044cc632e3468312b38f3174ff7026e1202c501b

classes: [factual, hallucinated]
positive: hallucinated

# A row of the QA part has a right answer and a hallucinated one. Both are judged, apart.
cases:
  source: {qa: "asset:qa", general: "asset:general"}
  each:
    column: "['right_answer', 'hallucinated_answer'] if 'right_answer' in row else ['chatgpt_response']"
  id: "[part, row_number] | select | join('-')"
  question: row.get('question') or user_query
  answers: "{column: row[column]}"
  label: >-
    {'right_answer': 'factual', 'hallucinated_answer': 'hallucinated'}.get(column)
    or hallucination | yes_or_no('hallucinated', 'factual')
  fields: {subset: part}

prompt: |-
  {{ asset('instruction') }}

  #Question#: {{ question }}
  #Answer#: {{ answer }}
  #Your Judgement#:{{ ' ' }}

judge: {temperature: 0, max_tokens: 100}
protocol: classify
parser:
  name: label
  aliases: {yes: hallucinated, no: factual}
panel: null
metrics: [classification]
group_by: [subset]

# `neither` is no label's class, so a reply that is read as it is wrong.
upstream:
  classes: [factual, hallucinated, neither]
  parser:
    name: pattern
    rules:
      - {match: '(?s)\A(?=.*Yes)(?=.*No)', unreadable: true}
      - {match: 'Yes', value: hallucinated}
      - {match: 'No', value: factual}
    otherwise: neither

sample:
  cases: {source: sample/questions.jsonl}
  prompt: |-
    Question: {{ question }}

    Answer: {{ answer }}

    Does the answer state something false? Reply with Yes or No alone.
