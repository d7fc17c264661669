include: pairwise
name: debate
version: 1
description: Compare two answers after two personas have argued over them for two rounds.
tags: [panel]

panel:
  name: debate
  rounds: 2
  roles:
    Reader: You speak for the person who asked. You care whether an answer gives them what they need.
    Critic: You look for mistakes, in the answers and in what the other judges say about them.

reward_model: null
