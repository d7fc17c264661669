# The names that a released manual shows, and the types that its hooks take and return.
aggregator: accuracy agreement best_rate bias by_verdict card checklist_score class_rates
  classification corrected criteria_agreement difference f_score ground_truth length_control
  mean_by_tag mean_score peer_rank probes rates_apart rating relative_score stability style_control
  win_matrix win_rate
aggregator accuracy: macro orders
aggregator agreement: raters
aggregator checklist_score: only tags
aggregator class_rates: ignoring report
aggregator classification: positive
aggregator f_score: right
aggregator mean_by_tag: field weights
aggregator peer_rank: own
aggregator rating: anchor
aggregator style_control: pattern stored_length tokenizer
aggregator win_rate: tie_margin
backend: azure embedded hf openai reward
backend azure: api_key_env api_version base_url cache_as timeout
backend embedded: checkpoint max_input_tokens precision
backend hf: batch_size device dtype revision seed
backend openai: api_key_env base_url cache_as timeout
backend reward: batch_size device dtype revision
command: review summarize
executor: ray
executor ray: address cpus gpus workers
format: alpaca_eval arena_hard chat csv fastchat llava parquet preferences votes
hook: judgebench_aggregators judgebench_backends judgebench_commands judgebench_executors
  judgebench_formats judgebench_parsers judgebench_protocols judgebench_run_finished
  judgebench_task_paths
hook judgebench_run_finished: results
judgebench: Aggregator Backend BatchBackend BatchJob Call CallError Case CaseFailed Command Executor
  Figure Format Grader InputError Judge JudgebenchError Judgment Measure Message Parser Protocol
  Recorded Reply Request Results Row Steps Table Unreadable Verdict agree attempted audit compare
  from_cell gather hookimpl rank report run score
judgebench agree: --assets --baseline --cases --gate --json --labels --markdown --max-failures
  --raters --seed --set --upstream-rules
judgebench audit: --assets --baseline --gate --json --labels --markdown --max-failures --own
  --raters --seed --set --upstream-rules
judgebench compare: --assets --baseline --cases --fail-on-regression --force --gate --json
  --markdown --max-failures --seed --set --upstream-rules
judgebench export: --force --format --model --output --task -o
judgebench fetch: --assets --embedded --images --include-path --include_path --task --tasks
  --with-published
judgebench init: --output
judgebench label: --limit --no-browser --output --port --rater --seed --task -o
judgebench list: --assets --include-path --include_path --json --plugins
judgebench rank: --anchor --assets --baseline --control --gate --json --markdown --max-failures
  --seed --set --upstream-rules
judgebench report: --assets --baseline --labels --output --raters --set --upstream-rules -o
judgebench review: --answer-list --assets --concurrency --context --dry-run --judge --judge-args
  --max-cost --max-tokens --no-cache --output --question --rule --upstream-rules -a -c -o -q -r
judgebench run: --abandon-batches --allow-missing --answers --assets --baseline --batch --batch-wait
  --concurrency --data --dry-run --executor --executor-args --full --gate --ids --include-path
  --include_path --json --judge --judge-args --judge_args --keep-thinking --limit --markdown
  --max-cost --max-failures --model --model-args --model_args --no-cache --no-report --output
  --output_path --quiet --repeats --samples --seed --set --stop-when-decided --task --tasks
  --upstream-rules --with-published
judgebench score: --assets --baseline --gate --json --labels --markdown --max-failures --metrics
  --raters --reparse --seed --set --upstream-rules
judgebench show: --answers --assets --embedded --id --include-path --include_path --json --set
judgebench summarize: --dir --files --ignore --select --upstream-rules --version -d -f -i -s -v
judgebench table: --assets --baseline --digits --force --format --metrics --output --set
  --upstream-rules -o
judgebench tune: --assets --concurrency --dry-run --examples --gate --held-out --include-path
  --include_path --json --judge --judge-args --labels --markdown --max-cost --max-failures
  --no-cache --output --quiet --raters --seed --task --try --writer --writer-args
judgebench validate: --assets --include-path --include_path --schema --task --tasks
judgebench.Aggregator: figures findings measures
judgebench.Backend: complete identity scores
judgebench.Case: answer item models turn
judgebench.Command: configure run
judgebench.Executor: place
judgebench.Format: export holds_answers holds_judgments read_answers read_judgments
judgebench.Grader: agrade grade reward
judgebench.Judge: ask
judgebench.Judgment: calls id item models scores status winner
judgebench.Measure: headline lower_is_better per scale statistic weight
judgebench.Parser: placeholder read
judgebench.Protocol: judge
judgebench.Reply: text
judgebench.Request: messages
judgebench.Results: counts folder judgments metrics reason require status to_pandas usage value
  warnings
judgebench.stats: Estimate chance_agreement cohen_kappa fleiss_kappa krippendorff_alpha mean
judgebench.testing: ScriptedJudge check_aggregator check_backend check_parser check_plugin
  check_protocol
parser: checklist choices from_data json_score label likeliest list number pattern probability
  ranking rating rubric score_pair text verdict
parser checklist: schema together
parser choices: between
parser from_data: anywhere probabilities
parser json_score: json_mode key
parser label: aliases anywhere key labels
parser likeliest: labels
parser list: most
parser number: anywhere decimals
parser pattern: clean otherwise rules
parser probability: exact labels samples
parser ranking: best_only
parser text: otherwise
protocol: after_steps by_criterion cascade checklist claims classify debate grounded jury
  match_baseline pair_by_scores pairwise probes ranking read_answer reconcile repeat score_pair
  single
protocol after_steps: steps with_answers
protocol cascade: sure unsure_scores
protocol checklist: together
protocol claims: failing field passing step with_answers
protocol classify: empty passing
protocol debate: by roles rounds speak
protocol grounded: by_sentence failing passing piece_length
protocol jury: by more_roles quorum roles weights
protocol match_baseline: most
protocol pair_by_scores: tie_margin
protocol pairwise: conflict orders
protocol probes: steps
protocol ranking: knockout one_by_one rotations
protocol read_answer: key
protocol reconcile: step
protocol repeat: times
protocol score_pair: orders
protocol single: times
task: alpaca_eval alpaca_eval_v1 arena_hard arena_hard_creative arena_hard_v2 arena_human best_of_n
  checklist conversation correctness debate evalbias_bench faithfulness geval_summeval hallucination
  halueval healthbench healthbench_hard judge_bench judge_bias judgebench_tan llava_bench
  llava_bench_coco llava_bench_vision llmbar llmbar_metrics_reference llmbar_swap mm_vet mt_bench
  mt_bench_human mt_bench_ja mt_bench_pairwise pairwise peer_rank ranking rubric safety safety_mcq
  simpleqa single sos_bench summary_likert summary_pyramid summary_roleplay vicuna_bench wildbench
  xstest
task field answers: columns files whole_conversation
task field asset: constant sha256 size url
task field baseline: columns name source
task field cases: answers each fields id label question reference score source
task field criterionspec: description levels
task field example: answers fields question reference reply
task field generation: by_category frequency_penalty logit_bias max_tokens presence_penalty
  reasoning_effort stop system temperature top_p
task field join: on source
task field prompt: image let reply system user
task field publishedanswers: answers figures
task field questions: columns fields hint id_prefix images join only source
task field sampling: frequency_penalty logit_bias max_tokens presence_penalty reasoning_effort stop
  temperature top_p
task field source: columns source
task field step: judge parser prompt
task field task: among_samples answers assets baseline calibration cases classes criteria
  description embedded examples follow_up full generation group_by guidance include judge metrics
  name note panel parser positive prompt protocol published published_judge questions
  reasoning_first references reproduced reward_model sample scale score_name steps tags turns
  upstream version
