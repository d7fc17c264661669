# What the summary tasks share. The question is the source text, and the answer is its summary.
generation: {temperature: 0, max_tokens: 512, system: Summarise the text in a few sentences.}
judge: {temperature: 0, max_tokens: 1024}
group_by: []

full:
  cases:
    source: hf://mteb/summeval@bfc121155064afa2d81b5505682ffc0d96f4334c:test
    each: {n: range(machine_summaries | length)}
    id: row_number
    question: text
    answers: "{'system %d' % (n + 1): machine_summaries[n]}"
    reference: human_summaries[0]

sample:
  questions: sample/articles.jsonl
  answers:
    files: [sample/careful.jsonl, sample/careless.jsonl]
