include: _lineup.yaml
name: ranking
version: 1
description: Rank several answers, with each answer shown once in each place.
tags: [lineup]

prompt:
  let:
    ask: >-
      'Then rank all ' ~ (letters | length) ~ ', best first, alone on the last line: their letters
      with > between them, all inside one pair of double brackets.'
parser: ranking
