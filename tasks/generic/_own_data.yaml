# What the tasks for the user's own data share.
judge: {temperature: 0, max_tokens: 1024}
generation: {temperature: 0, max_tokens: 1024}

sample:
  answers:
    files: [sample/careful.jsonl, sample/careless.jsonl]
