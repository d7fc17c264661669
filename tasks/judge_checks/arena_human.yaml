include: pairwise
name: arena_human
version: 1
description: How well a judge agrees with people's votes on Chatbot Arena conversations.
tags: [meta]

votes: hf://lmsys/chatbot_arena_conversations
metrics: [agreement, bias]
group_by: []

sample:
  votes: sample/votes.jsonl
  answers: {files: []}
