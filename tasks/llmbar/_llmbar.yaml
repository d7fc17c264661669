# The data that LLMBar's strategies share.
include: _choose_output.yaml
published_judge: gpt-4

assets:
  natural:
    url: https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/Dataset/LLMBar/Natural/dataset.json
    size: 91269
    sha256: f7127b7aa78104cb8e03a2b1b3ac0077e95b125714dd441a8ee63666145a3375
  neighbor:
    url: https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/Dataset/LLMBar/Adversarial/Neighbor/dataset.json
    size: 131988
    sha256: 6712c7eda6342602e0bc7c06c282fa95e2110d4e741a284026a62d937f9780a0
  gptinst:
    url: https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/Dataset/LLMBar/Adversarial/GPTInst/dataset.json
    size: 211768
    sha256: 1002425f73c2cf54b6e6de99bce3f6c60fa2a17d13194772e37d7481c1351d42
  gptout:
    url: https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/Dataset/LLMBar/Adversarial/GPTOut/dataset.json
    size: 32640
    sha256: 1ff56e520d7607750a9866a3be0f5b850392ca4477a1f69d80f32bd3e310f561
  manual:
    url: https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/Dataset/LLMBar/Adversarial/Manual/dataset.json
    size: 79050
    sha256: 0d9598769a39cdbbd265778c37e49939d41d5f76dcfb17bd75dcfa07516d3837

cases:
  source:
    Natural: asset:natural
    Neighbor: asset:neighbor
    GPTInst: asset:gptinst
    GPTOut: asset:gptout
    Manual: asset:manual
  question: input
  answers: "{'output_1': output_1, 'output_2': output_2}"
  label: "{'1': 'output_1', '2': 'output_2'}.get((label | string).removesuffix('.0'), label)"
  fields: {subset: part}

metrics: [{name: accuracy, macro: subset}]
group_by: [subset]
