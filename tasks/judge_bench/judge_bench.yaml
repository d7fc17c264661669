name: judge_bench
version: 1
description: JUDGE-BENCH. A judge against people, on prompts and criteria that come from the data.
tags: [meta]

assets:
  cola:
    url: https://raw.githubusercontent.com/dmg-illc/JUDGE-BENCH/5a0bf500325029efb5dc8adff2c1e991996f0e78/data/cola/cola.json
    size: 372885
    sha256: 0cc14120c2fb46ddc3b5541844772454f05b8831792f3c655c16f2c148cfc80d
  inferential:
    url: https://raw.githubusercontent.com/dmg-illc/JUDGE-BENCH/5a0bf500325029efb5dc8adff2c1e991996f0e78/data/inferential-strategies/inferential_strategies.json
    size: 1035538
    sha256: 955bd97cb917e9bb8379ff2dc59a57b9d6cdc3723c085748fb9b2d0dcb7b5e8a
  llmbar:
    url: https://raw.githubusercontent.com/dmg-illc/JUDGE-BENCH/5a0bf500325029efb5dc8adff2c1e991996f0e78/data/llmbar/data-natural.json
    size: 128846
    sha256: 6b0bc161719a1b80dd2f5155cf39a28f8e9f89e222eb06b969e23b05b579cd60
  recipes:
    url: https://raw.githubusercontent.com/dmg-illc/JUDGE-BENCH/5a0bf500325029efb5dc8adff2c1e991996f0e78/data/recipe_crowd_sourcing_data/meta_evaluation_recipes.json
    size: 266876
    sha256: f65832bb83d2969e9eb3156ff89c6c412eb650ed0cfde5e8a81b08dcad871eca
  roscoe:
    url: https://raw.githubusercontent.com/dmg-illc/JUDGE-BENCH/5a0bf500325029efb5dc8adff2c1e991996f0e78/data/roscoe/roscoe-gsm8k-overall.json
    size: 450679
    sha256: 6e4392f8998a39a0435116857914225885d7acf8fb21f4204b48c210a40e604b

cases:
  source:
    cola: asset:cola
    inferential: asset:inferential
    llmbar: asset:llmbar
    recipes: asset:recipes
    roscoe: asset:roscoe
  each:
    entry: instances
    criterion: annotations | selectattr('metric', 'in', entry.annotations)
  id: "[part, entry.id, criterion.metric] | select('ne', '') | join('/')"
  # The filled prompt holds both what is asked and the text that is judged.
  question: >-
    criterion.prompt | substitute(
      entry.instance if entry.instance is mapping else {'instance': entry.instance}, '{{ KEY }}')
  answers: "{'text': ''}"
  label: entry.annotations[criterion.metric].majority_human if criterion.category == 'categorical' else none
  score: none if criterion.category == 'categorical' else entry.annotations[criterion.metric].mean_human
  fields:
    dataset: part
    instance: part ~ '/' ~ entry.id
    criterion: "[part, criterion.metric] | select | join('/')"
    kind: criterion.category
    labels: criterion.labels_list if criterion.category == 'categorical' else none
    ends: none if criterion.category == 'categorical' else [criterion.worst, criterion.best]
    ratings: entry.annotations[criterion.metric].individual_human_scores

prompt: |-
  {{ question | trim }}

  {% if labels %}Reply with one of these and nothing else: {{ labels | join(', ') }}.
  {%- else %}Reply with one number from {{ ends | min }} to {{ ends | max }} and nothing else.{% endif %}

judge: {temperature: 0, max_tokens: 25}
protocol: classify
parser: from_data
panel: null
metrics: [criteria_agreement]
group_by: [criterion]

upstream:
  parser: {anywhere: true}

sample:
  cases: {source: sample/sentences.json}
