include: _llmbar.yaml
name: llmbar
version: 1
description: LLMBar. Does a judge pick the answer that follows the instruction, over one that charms?
reproduced: GPT-4's 95.5, 78.7, 86.4, 77.7 and 80.4
tags: [meta]
