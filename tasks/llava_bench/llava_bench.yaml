include: _relative_score.yaml
name: llava_bench
version: 1
description: LLaVA-Bench in the wild. 60 questions on 24 images, scored relative to GPT-4.
reproduced: 72.5 for LLaVA-1.5 13B
tags: [llava, vision]
embedded_by_default: true

assets:
  questions:
    url: hf://datasets/liuhaotian/llava-bench-in-the-wild@9773b6fd2be88d4ced480dcd9bfd4ce76e47f79b/questions.jsonl
    size: 8246
    sha256: a80b369a4b629f79f8c0f9a2aa9b565f0cfe34734d3bcdd30cb4e38712c07e21
  context:
    url: hf://datasets/liuhaotian/llava-bench-in-the-wild/context.jsonl
    size: 8043
    sha256: 3bd0087816e69c36904f5760d10b80bf6d2b2c60c916fc5520d45c9737a87dbc
  reference:
    url: hf://datasets/liuhaotian/llava-bench-in-the-wild/answers_gpt4.jsonl
    size: 46506
    sha256: f8af161127fedaa11575ee5f70cee0b4ea9e183c5824b5d47cb2b63bba9bf691
  image_005:
    url: hf://datasets/liuhaotian/llava-bench-in-the-wild/images/005.jpg
    size: 59374
    sha256: d22cffa4dbedd0e99fc47a51d156e325f14278784bdcb5374462dd2482aeff1a
  image_010:
    url: hf://datasets/liuhaotian/llava-bench-in-the-wild/images/010.jpg
    size: 62587
    sha256: a54caa21bc513ed25c8ca7f5747555c05dfd4e33f6a3cf5c08b3d9138a4da1d9
  image_017:
    url: hf://datasets/liuhaotian/llava-bench-in-the-wild/images/017.jpg
    size: 39935
    sha256: 0b5475321711d929aa0761bfc4a0f955f7f65824bbf026f2e0b1770b0c0ec337
  image_023:
    url: hf://datasets/liuhaotian/llava-bench-in-the-wild/images/023.jpg
    size: 40176
    sha256: edc5cf5900a16d5eb8d749b06dcd7be4b53f954f1660cadb561eacf615f9b0fe

questions:
  source: asset:questions
  join:
    - {source: "asset:context", on: image}
  images: hf://datasets/liuhaotian/llava-bench-in-the-wild/images/{}
baseline: {name: gpt4, source: "asset:reference"}

prompt:
  let:
    rule: asset('rules')['llava_bench_' ~ category]
    context: caption if caption is string else caption | join('\n')

# The figures are from LLaVA's docs/LLaVA_Bench.md and docs/MODEL_ZOO.md.
published:
  Bard-0718:
    figures: {relative_score: 77.8}
    answers:
      url: hf://datasets/liuhaotian/llava-bench-in-the-wild/bard_0718.jsonl
      size: 83729
      sha256: 8cac5f09a4921769f5d65fbdf6fbd9907ee41e9e6c3e7669ec18d20be71e3dea
  LLaVA-1.5-13B:
    figures: {relative_score: 72.5}
    answers:
      url: https://raw.githubusercontent.com/haotian-liu/LLaVA/32cebc3809441cc40d8ac7b2855d148308741f2a/playground/data/eval/llava-bench-in-the-wild/answers/llava-v1.5-13b.jsonl
      size: 48203
      sha256: 73cfd344474839171ef360a7290e3f85cc1bfe633e450e4a2deb7d44b6bd6473
  Bing-Chat-0629:
    figures: {relative_score: 71.5}
    answers:
      url: hf://datasets/liuhaotian/llava-bench-in-the-wild/bing_chat_0629.jsonl
      size: 63770
      sha256: 01a6b9109fafdd043a32d766dbb1cd8f08f5e4f3beb36a5fc848ffc4389d2720
  LLaVA-1.5-7B:
    figures: {relative_score: 65.4}
    answers:
      url: https://raw.githubusercontent.com/haotian-liu/LLaVA/32cebc3809441cc40d8ac7b2855d148308741f2a/playground/data/eval/llava-bench-in-the-wild/answers/llava-v1.5-7b.jsonl
      size: 45208
      sha256: 4345233f37195aecb6dd6213d03978311eb0566f39e32a3d48fb00a1c463f964
