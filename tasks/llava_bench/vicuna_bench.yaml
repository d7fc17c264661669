include: _relative_score.yaml
name: vicuna_bench
version: 1
description: Vicuna-80. 80 text questions in 9 categories, scored relative to GPT-3.5.
tags: [llava, chat]

assets:
  questions:
    url: https://raw.githubusercontent.com/haotian-liu/LLaVA/c121f0432da27facab705978f83c4ada465e46fd/llava/eval/table/question.jsonl
    size: 12885
    sha256: 590c39157bc561eadd7f03cad4be18c2b597f93029780af65f86718f39eafa87
  reference:
    url: https://raw.githubusercontent.com/haotian-liu/LLaVA/c121f0432da27facab705978f83c4ada465e46fd/llava/eval/table/answer/answer_gpt35.jsonl
    size: 107603
    sha256: c6545739b0738eba5f9348e77f680031aec076a72ecba71b3014e7b1b0dfe099

questions: asset:questions
baseline: {name: gpt35, source: "asset:reference"}

prompt:
  let:
    rule: asset('rules')[category if category in asset('rules') else 'default']
    context: none
