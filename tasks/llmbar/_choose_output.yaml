# LLMBar's plain prompt and its sample, which EvalBiasBench takes too.
include: ../generic/_pairs.yaml

assets:
  vanilla:
    url: https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/LLMEvaluator/evaluators/prompts/comparison/Vanilla.txt
    size: 1343
    sha256: 77a3a8f354472bc3b39a78847246c93b824bd1c59c57070bf91e06da927aa7da

prompt:
  let: {published: asset('vanilla')}
  system: "{{ published | message('system') }}"
  user: >-
    {{ published | message('user') | fill(input=question, output_1=answer_a, output_2=answer_b) }}

judge: {temperature: 0, max_tokens: 50}
parser:
  name: pattern
  clean: true
  # An output counts if it is alone on a line, or if a sentence ends by calling it better.
  rules:
    - match: '(?ms)(?:^"?output \((a|b)\)"?\.?$|output \((a|b)\) is better(?:\.|$)).*(?:^"?output \((?!\1|\2)[ab]\)"?\.?$|output \((?!\1|\2)[ab]\) is better(?:\.|$))'
      unreadable: true
    - {match: '(?m)^"?output \(a\)"?\.?$|output \(a\) is better(\.|$)', value: A}
    - {match: '(?m)^"?output \(b\)"?\.?$|output \(b\) is better(\.|$)', value: B}
panel: null

# No label is a tie, so a reply that is read as one is wrong.
upstream:
  parser:
    name: pattern
    rules:
      - {match: '(?:\A\s*|\n ?)Output \(a\)', value: A}
      - {match: '(?:\A\s*|\n ?)Output \(b\)', value: B}
    otherwise: tie

sample:
  answers: {files: []}
  cases: {source: sample/pairs.jsonl}
  prompt:
    let: null
    system: null
    user: |-
      Instruction: {{ question }}

      Output (a): {{ answer_a }}

      Output (b): {{ answer_b }}

      Which of them does what the instruction says? Reply with "Output (a)" or "Output (b)" alone.
