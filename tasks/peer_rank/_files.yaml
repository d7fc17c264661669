# The files of bcdnlp/PRD: questions, prompts, five models' answers, and people's votes by pair.
include: ../generic/_pairs.yaml

assets:
  questions:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/prompts/vicuna_questions.jsonl
    size: 12885
    sha256: 590c39157bc561eadd7f03cad4be18c2b597f93029780af65f86718f39eafa87
  prompts:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/prompts/vicuna_prompt_threeclass.jsonl
    size: 3850
    sha256: 192edd955272adffe0839d528d4663de2aa5bffe765b6ba78ab442195a69d340
  bard:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/generations/answer_bard.jsonl
    size: 112274
    sha256: 3b807061959b50b2c7cc2d278c02ce4a1608c6afe366d22613ba90be6c9a3f3f
  claude:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/generations/answer_claude.jsonl
    size: 144732
    sha256: f697c7afb7cc87fe0e0449d3bf98ab3b0fd49d7dda9011900d3950493505e00a
  gpt35:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/generations/answer_gpt35.jsonl
    size: 107603
    sha256: c6545739b0738eba5f9348e77f680031aec076a72ecba71b3014e7b1b0dfe099
  gpt4:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/generations/answer_gpt4.jsonl
    size: 178625
    sha256: facba5a7bfa628034ab93683dc060ee15d1e4a6f087dba5e67f4c81b5f72a94d
  vicuna-13b:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/generations/answer_vicuna-13b.jsonl
    size: 131904
    sha256: d1a4b3a5d2e3ca90d2d55084ee25d4d90e63e65ac647bf50359da8633e16d0b8
  bard_gpt35:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_bard-vs-answer_gpt35-human-reviewer_threeclass.jsonl
    size: 16752
    sha256: cf6bbf130afc9652a396a1404fe8e981b13f3814102c2866f078ca15ca273998
  bard_gpt4:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_bard-vs-answer_gpt4-human-reviewer_threeclass.jsonl
    size: 20193
    sha256: 6b705d8cb5ae415d6fdcdbe72d019b542827a6fed014ffeecaaed0c8fd0b66b9
  bard_vicuna-13b:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_bard-vs-answer_vicuna-13b-human-reviewer_threeclass.jsonl
    size: 17895
    sha256: e811ce99a66dcdde31c4cb0491c50554f0e368f20894409234ae4322ee43cde8
  claude_bard:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_claude-vs-answer_bard-human-reviewer_threeclass.jsonl
    size: 11491
    sha256: a44387f109d9d499361c8d937719292dcbddaaf0fe219f7f4736264b9782d40a
  claude_gpt35:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_claude-vs-answer_gpt35-human-reviewer_threeclass.jsonl
    size: 11491
    sha256: c73c2565a7a98d532c5b7b1f220148cdf278c471fe413a7fe2cc52548ad7d916
  claude_gpt4:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_claude-vs-answer_gpt4-human-reviewer_threeclass.jsonl
    size: 11491
    sha256: 88a5b573185cbc055ea7858caefd65b898f63ab33a19137c0ec52febf825a122
  claude_vicuna-13b:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_claude-vs-answer_vicuna-13b-human-reviewer_threeclass.jsonl
    size: 11491
    sha256: a8d2d92cc6f0d63d5e0a3062830894606db85f7983df3d857fb9dac64f381b23
  gpt35_bard:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_gpt35-vs-answer_bard-human-reviewer_threeclass.jsonl
    size: 17721
    sha256: e4cd7bf5dbe0aedb4a7b65f2379f3b266291e010ed2d294930708fe718b3ccde
  gpt35_gpt4:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_gpt35-vs-answer_gpt4-human-reviewer_threeclass.jsonl
    size: 19761
    sha256: c95b763c7a7cdd26ec18f3e6b6d4674f8671193a616c722fe13e62182b61eef8
  gpt35_vicuna-13b:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_gpt35-vs-answer_vicuna-13b-human-reviewer_threeclass.jsonl
    size: 18198
    sha256: d72f4794132f52a0188d30260486a55b47a65ae7f28a6e60cd4776e9c7264a82
  gpt4_bard:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_gpt4-vs-answer_bard-human-reviewer_threeclass.jsonl
    size: 14280
    sha256: c7562a60c61aaad17d9b7057f6aa9deec0465c932a841374588e29f2d3be62eb
  gpt4_gpt35:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_gpt4-vs-answer_gpt35-human-reviewer_threeclass.jsonl
    size: 14712
    sha256: a4f473b9f52d1e6db8050bfd310e8c7fcef05b002d7af61309e29ba6a2f7c2f0
  gpt4_vicuna-13b:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_gpt4-vs-answer_vicuna-13b-human-reviewer_threeclass.jsonl
    size: 18297
    sha256: 6ff545698f21234bab2275056f1b3bda54128eb0fb756202693a7a08d0f46ac7
  vicuna-13b_bard:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_vicuna-13b-vs-answer_bard-human-reviewer_threeclass.jsonl
    size: 16578
    sha256: 6241fdb84f29b9285756598c0320d0b22aeb4a2ce7b90be865c345201813d257
  vicuna-13b_gpt35:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_vicuna-13b-vs-answer_gpt35-human-reviewer_threeclass.jsonl
    size: 16275
    sha256: f684217ccc3cac6be0bffda47765a460c8153799538a6cc6cf5fdd3d1ef52250
  vicuna-13b_gpt4:
    url: https://raw.githubusercontent.com/bcdnlp/PRD/35fb99e5d5c7a2f3535811f1edbe417da7563957/data/vicuna80/ratings-human/answer_vicuna-13b-vs-answer_gpt4-human-reviewer_threeclass.jsonl
    size: 16176
    sha256: af4beabfee4dc42b26d71796ac27748c924036df6e515fab381b784a2fc8f527

full:
  cases:
    source:
      bard_gpt35: asset:bard_gpt35
      bard_gpt4: asset:bard_gpt4
      bard_vicuna-13b: asset:bard_vicuna-13b
      claude_bard: asset:claude_bard
      claude_gpt35: asset:claude_gpt35
      claude_gpt4: asset:claude_gpt4
      claude_vicuna-13b: asset:claude_vicuna-13b
      gpt35_bard: asset:gpt35_bard
      gpt35_gpt4: asset:gpt35_gpt4
      gpt35_vicuna-13b: asset:gpt35_vicuna-13b
      gpt4_bard: asset:gpt4_bard
      gpt4_gpt35: asset:gpt4_gpt35
      gpt4_vicuna-13b: asset:gpt4_vicuna-13b
      vicuna-13b_bard: asset:vicuna-13b_bard
      vicuna-13b_gpt35: asset:vicuna-13b_gpt35
      vicuna-13b_gpt4: asset:vicuna-13b_gpt4
