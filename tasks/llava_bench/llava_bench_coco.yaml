include: _relative_score.yaml
name: llava_bench_coco
version: 1
description: LLaVA-Bench COCO. 90 questions on 30 images, scored relative to GPT-4.
tags: [llava, vision]

assets:
  questions:
    url: https://raw.githubusercontent.com/haotian-liu/LLaVA/c121f0432da27facab705978f83c4ada465e46fd/playground/data/coco2014_val_qa_eval/qa90_questions.jsonl
    size: 12242
    sha256: 2a77196696b5602b544244ace9aeac21300513be85b5e53eb2414d00cddbe1c7
  context:
    url: https://raw.githubusercontent.com/haotian-liu/LLaVA/c121f0432da27facab705978f83c4ada465e46fd/llava/eval/table/caps_boxes_coco2014_val_80.jsonl
    size: 58574
    sha256: 818d3df2b52784699bbdc129b6bc68e035d78ff8f5093c3e2ce5e0f726549b15
  reference:
    url: https://raw.githubusercontent.com/haotian-liu/LLaVA/c121f0432da27facab705978f83c4ada465e46fd/playground/data/coco2014_val_qa_eval/qa90_gpt4_answer.jsonl
    size: 41305
    sha256: 5fd1a760483fb54e62a717a406add8a986f3e03a40d037b5d6515828cc90dbc5

questions:
  source: asset:questions
  join:
    - {source: "asset:context", on: image}
  images: http://images.cocodataset.org/val2014/COCO_val2014_{}
baseline: {name: gpt4, source: "asset:reference"}

prompt:
  let:
    rule: asset('rules')[category]
    boxes: >-
      instances | map('formatted', '{category}: {bbox}') | join('\n')
    context: captions | join('\n') ~ '\n\n' ~ boxes

embedded: null  # it has not been measured here
