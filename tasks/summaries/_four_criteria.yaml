include: _summaries.yaml

criteria:
  coherence:
    description: Whether the sentences build on each other
    levels: {1: A jumble., 2: Hard to follow., 3: Loosely ordered., 4: Mostly well ordered., 5: It is well ordered.}
  consistency:
    description: Whether the source supports every statement
    levels: {1: Mostly invented., 2: Several errors., 3: One clear error., 4: A slight stretch., 5: It says only what the source says.}
  fluency:
    description: Whether each sentence is well written
    levels: {1: Unreadable., 2: Many errors., 3: Some errors., 4: A slip or two., 5: It is well written.}
  relevance:
    description: Whether it keeps what matters and drops the rest
    levels: {1: Beside the point., 2: Misses most., 3: Gets about half., 4: Misses a little., 5: It has the main points.}

full:
  cases:
    score: >-
      {'coherence': coherence[n], 'consistency': consistency[n],
       'fluency': fluency[n], 'relevance': relevance[n]}
  metrics: [{name: agreement, headline: spearman_per_question}]
