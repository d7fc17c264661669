include: _files.yaml
name: peer_rank
version: 1
description: Peer rank. The models judge each other, and each counts as much as it wins.
reproduced: 0.6656 agreement with people, by three judges
tags: [panel]

questions: asset:questions

prompt:
  let:
    kind: category if category in ['coding', 'math'] else 'general'
    published: asset('prompts') | selectattr('category', 'eq', kind) | first
  system: "{{ published.system_prompt }}"
  user: >-
    {{ published.prompt_template | fill(question=question, answer_1=answer_a, answer_2=answer_b,
       prompt=published.defaults.prompt) }}

judge: {temperature: 0.2, max_tokens: 1024}
protocol: pairwise
# The last line must hold one of the three numbers, and no other.
parser:
  name: pattern
  clean: true
  rules:
    - {match: '(?r)(?:\A|\n)[^\n0-9]*1[^\n0-9…]*\Z', value: A}
    - {match: '(?r)(?:\A|\n)[^\n0-9]*2[^\n0-9…]*\Z', value: B}
    - {match: '(?r)(?:\A|\n)[^\n0-9]*3[^\n0-9…]*\Z', value: tie}
panel: {name: jury, by: mean, quorum: 2}
metrics:
  - name: peer_rank
    own: {gpt-3.5-turbo: gpt35, claude-1: claude}
  - win_rate
group_by: []

upstream:
  parser:
    name: pattern
    rules:
      - {match: '(?r)(?:\A|\n)\s*1\s*\Z', value: A}
      - {match: '(?r)(?:\A|\n)\s*2\s*\Z', value: B}
      - {match: '(?r)(?:\A|\n)\s*3\s*\Z', value: tie}
    otherwise: tie

full:
  questions: null
  cases:
    each:
      asked: asset('questions') | selectattr('question_id', 'eq', question_id)
      pair: "[part.split('_')]"
    id: question_id
    question: asked.text
    answers: >-
      {pair[0]: (asset(pair[0]) | selectattr('question_id', 'eq', question_id) | first).text,
       pair[1]: (asset(pair[1]) | selectattr('question_id', 'eq', question_id) | first).text}
    label: (pair + ['tie'])[score - 1]
    fields: {category: asked.category}

sample:
  questions: null
  prompt:
    let: null
    system: null
    user: |-
      Question: {{ question }}

      Answer 1: {{ answer_a }}

      Answer 2: {{ answer_b }}

      Say briefly which is better. Then put 1, 2, or 3 for a tie, alone on the last line.
