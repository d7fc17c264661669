name: quiz
prompt: |
  {{ question }}
  A: {{ answer_a }}
  B: {{ answer_b }}
  Which is better: [[A]] or [[B]]?
protocol: {name: pairwise, orders: both}
parser: verdict
judge: {temperature: 0, max_tokens: 50}
metrics: [win_rate]
