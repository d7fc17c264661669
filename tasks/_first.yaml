# The tasks that `judgebench list` shows first, under these headings.
For your own answers: [single, rubric, pairwise, correctness, faithfulness, conversation]
Published benchmarks: [llava_bench, mt_bench, alpaca_eval, arena_hard_v2, simpleqa, healthbench, hle]
