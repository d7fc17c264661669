name: haiku
description: Does a model keep to the 5-7-5 form?
tags: [example]

questions: questions.jsonl
prompt: |
  Give this haiku one star for each line that has the right number of syllables: 5, 7 and 5.
  End with a row of three stars, such as ★★☆.

  <poem>
  {{ answer }}
  </poem>

scale: [0, 3]
parser: stars
metrics:
  - {name: pass_rate, at_least: 3}
  - mean_score

sample:
  answers:
    files: [poet.jsonl]
