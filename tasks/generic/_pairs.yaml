# What tasks that compare two answers share.
include: _own_data.yaml

protocol: pairwise
parser: verdict
metrics: [win_rate]
controls: [other_answer, empty, opening]

reward_model:
  protocol: {name: pair_by_scores, tie_margin: 0}
