include: pairwise
name: arena_human
version: 1
description: How well a judge agrees with people's votes on Chatbot Arena conversations.
tags: [votes]

cases: hf://lmsys/chatbot_arena_conversations
panel: null
metrics: [agreement, bias]
group_by: []

sample:
  cases: sample/votes.jsonl
  answers: {files: []}
