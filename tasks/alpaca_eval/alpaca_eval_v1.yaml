include: _alpaca_eval.yaml
name: alpaca_eval_v1
version: 1
description: AlpacaEval 1. 805 instructions against text-davinci-003.
tags: [alpaca, chat]
published_judge: gpt-4

# The file of outputs that bears the baseline's name is not the baseline; annotations hold it.
assets:
  baseline:
    url: https://raw.githubusercontent.com/tatsu-lab/alpaca_eval/cd543a149df89434d8a54582c0151c0b945c3d20/results/alpaca-7b/alpaca_eval_gpt4/annotations.json
    size: 1085344
    sha256: d44ea50f1a81f6ae6a95e8ac1dd08b7eca82cc0a9058a2923b1c70cec1e9eaa5
  prompt:
    url: https://raw.githubusercontent.com/tatsu-lab/alpaca_eval/cd543a149df89434d8a54582c0151c0b945c3d20/src/alpaca_eval/evaluators_configs/alpaca_eval_gpt4/alpaca_eval.txt
    size: 1204
    sha256: cf4bace43fa6ac71944b9ca2506587ad7c509478a219e98a3950abf9d5b42a98

baseline:
  name: text_davinci_003
  source: asset:baseline
  columns: {answer: output_1}

judge: {temperature: 0, max_tokens: 100}
# The prompt asks for Python. It is only searched for the model of rank 1.
parser:
  name: pattern
  clean: true
  rules:
    - {match: '(?s)rank\W{1,5}1\b.*rank\W{1,5}1\b', unreadable: true}
    - {match: '\{(?=[^{}]{0,80}model_1)[^{}]{0,80}rank\W{1,5}1\b', value: A}
    - {match: '\{(?=[^{}]{0,80}model_2)[^{}]{0,80}rank\W{1,5}1\b', value: B}

sample:
  prompt:
    user: |-
      Instruction: {{ question }}

      model_1: {{ answer_a }}

      model_2: {{ answer_b }}

      Rank the two, the better first, as JSON and nothing else: [{"model": "…", "rank": 1}, {"model": "…", "rank": 2}]
