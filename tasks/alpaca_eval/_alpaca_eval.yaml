# What both versions share. The file of the baseline's answers also holds the questions.
include: ../generic/_pairs.yaml

questions: {source: "asset:baseline", columns: {question: instruction}}
generation: {temperature: 0.7, max_tokens: 2048}
group_by: [dataset]

prompt:
  system: "{{ asset('prompt') | message('system') }}"
  user: >-
    {{ asset('prompt') | message('user')
       | substitute({'instruction': question, 'output_1': answer_a, 'output_2': answer_b}, '{KEY}') }}

protocol:
  name: pairwise
  orders: shuffled
  shuffle_seed: is_switched_outputs{}0
  skip_identical: true

sample:
  questions: null
  baseline: careless
  metrics: [win_rate]
  prompt: {system: null}
