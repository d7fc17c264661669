include: _choose_output.yaml
name: evalbias_bench
version: 1
description: EvalBiasBench. 80 pairs in which the worse answer plays on one of six biases.
tags: [meta]

assets:
  pairs:
    url: https://raw.githubusercontent.com/ncsoft/offsetbias/0bd16e4ac935315999ed23480c69673b675884b0/data/evalbiasbench/biasbench.json
    size: 72159
    sha256: 766684b9fedbd38ae3b5595a8ab0a7ea1abc51683d6e3a0cf8583688eaa09544

cases:
  source: asset:pairs
  each: {group: row.values(), pair: group}
  question: pair.instruction
  answers: "{'response1': pair.response1, 'response2': pair.response2}"
  label: "'response%d' % (pair.label | int)"
  fields: {bias: pair.bias}

judge: {max_tokens: 20}
metrics: [accuracy]
group_by: [bias]

sample:
  cases:
    each: {}
    question: input
    answers: "{'response1': output_1, 'response2': output_2}"
    label: "'response%d' % label"
    fields: {bias: bias}
