// The cases that render/report/cases.py wrote, and what can be asked of one.
const RUN_BEFORE = "the run before";
const ANY_PART = "any check or task"; // as in task_runs.py
const APP_ERROR = "with an error";
const collator = new Intl.Collator(undefined, { numeric: true });
const rounded = (value) => String(Math.abs(value) < 1 ? Number(value.toPrecision(2)) : Math.round(value * 100) / 100);

function worded(value) {
  if (typeof value === "number") return rounded(value);
  if (Array.isArray(value)) return value.map(worded).join(", ");
  if (value && typeof value === "object") return Object.entries(value).map(([key, inner]) => `${key} ${worded(inner)}`).join(", ");
  return String(value);
}

// An answer's `parts` are its cases in each task. Each becomes a case of its task's own question, so
// that all that can be asked of a case can be asked of it. The list then shows its `answer`.
function linkParts(question, rubricOf) {
  const byTask = new Map();
  for (const answer of question.cases.filter(({ parts }) => parts)) {
    const { run, runName, turn, sample, key, sides, columns, imageName, parts } = answer;
    for (const part of parts) {
      if (!byTask.has(part.task)) byTask.set(part.task, { ...question, task: part.task, cases: [] });
      byTask.get(part.task).cases.push(part);
      Object.assign(part, { answer, run, runName, turn, sample, key, sides, columns, imageName });
      Object.assign(part, { question: byTask.get(part.task), groups: withTurn(part), rubric: rubricOf(part.task) });
      part.results = part.results.map(([name, passed, value]) => ({ name, passed, value }));
    }
    answer.results = parts.flatMap(({ results }) => results);
    answer.fails = [answer.isAppError && APP_ERROR, ...answer.results.map(({ name, passed }) => passed === false && name)].filter(Boolean);
  }
}

// In the form that grades.py gives to a rubric's criteria.
function checksOf({ scores: [scores], results, reasons = [] }, checks) {
  const passed = new Map(results?.map(({ name, passed }) => [name, passed]) ?? Object.entries(scores ?? {}));
  return checks.filter(([name]) => (passed.get(name) ?? null) !== null).map(([name, detail]) => ({
    name, detail, verdict: passed.get(name) ? "passed" : "failed", tone: passed.get(name) ? "good" : "bad", labels: [],
    reasons: reasons.filter(([of]) => of === name).map(([, reason]) => ["", reason]),
  }));
}

function withTurn({ groups = [], turn }) {
  return groups.some(([name]) => name === "turn") ? groups : [...groups, ["turn", String(turn)]];
}

const pairKey = ({ task }, a, b) => JSON.stringify([task, a, b]);
const unsupportedIn = (judged) => withParts(judged).reduce((sum, { unsupported = 0 }) => sum + unsupported, 0);
const wholeOf = (judged) => judged.answer ?? judged;
const withParts = (judged) => [judged, ...(judged.parts ?? [])];

function casesOf([heading, ...questions]) {
  const tasks = heading.rubrics.map(([name]) => name);
  const rubricOf = (task) => heading.rubrics[tasks.indexOf(task)][1];
  const met = new Set();
  questions.sort((a, b) => tasks.indexOf(a.task) - tasks.indexOf(b.task) || collator.compare(a.id, b.id));
  return questions.flatMap((question) => {
    const times = new Map();
    for (const judged of question.cases) {
      // A key names its case in the page's address. Several votes on one case are numbered.
      judged.id ??= question.id;
      const key = [question.task, judged.id, judged.turn, ...judged.models, ...(judged.sample ? [judged.sample] : [])].join("~");
      times.set(key, (times.get(key) ?? 0) + 1);
      for (const a of judged.models) for (const b of judged.models) met.add(pairKey(question, a, b));
      Object.assign(judged, {
        question, met, groups: withTurn(judged), key: key + (times.get(key) > 1 ? `~~${times.get(key)}` : ""),
        runName: heading.runs[judged.run], rubric: rubricOf(question.task),
      });
    }
    linkParts(question, rubricOf);
    for (const judged of question.cases.flatMap(withParts)) if (judged.isChecks) judged.grades = checksOf(judged, heading.checks[judged.run]);
    return question.cases;
  });
}

// The model whose score counts: the chosen one, or else the last, which is the one under test.
function subjectOf(judged, { model, against }) {
  return judged.models.includes(model) ? model : judged.models.findLast((name) => name !== against) ?? judged.models.at(-1);
}

// Without a criterion, a rubric's score is the mean of them all. A win is worth 100.
function scoreOf(judged, model, criterion) {
  if (criterion && judged.parts) return judged.parts.map((part) => scoreOf(part, part.models[0], criterion)).find(Number.isFinite) ?? NaN;
  const score = judged.scores[judged.models.indexOf(model)];
  if (score === null || typeof score !== "object") {
    if (criterion) return NaN;
    return score ?? (judged.winner ? (judged.winner === model ? 100 : judged.winner === "tie" ? 50 : 0) : NaN);
  }
  const values = criterion ? [Object.hasOwn(score, criterion) ? score[criterion] : NaN] : Object.values(score);
  return values.reduce((a, b) => a + b, 0) / values.length;
}

// The first is the one that the filter offers. A chart links to what a model has won or lost.
function verdictsOf(judged, model) {
  if (judged.parts) return judged.parts.flatMap((part) => verdictsOf(part));
  if (judged.choice) return [judged.choice.split("/")[0]];
  if (!judged.winner) return [];
  if (judged.winner === "tie") return ["tied"];
  return [`${judged.winner} wins`, judged.winner === model ? "won" : "lost"];
}

const sameTurn = (judged) => judged.question.cases.filter((other) => other.turn === judged.turn);
const plainModels = (judged) => judged.plainModels ?? judged.models;

// Of the cases on this turn that have the model, the one most like this one.
function caseWith(judged, model) {
  if (judged.models.includes(model)) return judged;
  const likeness = (other) => other.models.filter((name) => judged.models.includes(name)).length + (other.sample === judged.sample);
  return sameTurn(judged).filter((other) => other.models.includes(model)).sort((a, b) => likeness(b) - likeness(a))[0];
}

// The same models' case in the latest earlier run. If each run has only one, their names may differ.
function caseBefore(judged, subject) {
  const alike = sameTurn(judged).filter((other) => other.sample === judged.sample);
  const run = Math.max(...alike.map((other) => (other.run < judged.run ? other.run : -1)));
  const [theirs, ours] = [run, judged.run].map((number) => alike.filter((other) => other.run === number));
  const names = (one) => JSON.stringify(plainModels(one).toSorted());
  const other = theirs.find((one) => names(one) === names(judged)) ?? (theirs.length === 1 && ours.length === 1 && theirs[0]);
  if (!other) return [];
  const place = plainModels(other).indexOf(plainModels(judged)[judged.models.indexOf(subject)]);
  return [other, place >= 0 ? other.models[place] : other.models.find((name) => !judged.models.includes(name)) ?? other.models.at(-1)];
}

// Null where there is nothing to compare with. A case has also changed if only a part of its verdict has.
function comparisonOf(judged, view) {
  const subject = subjectOf(judged, view);
  if (!view.against || subject === view.against) return null;
  // Two models that the judge has set against each other are compared only where it did.
  if (judged.met?.has(pairKey(judged.question, subject, view.against)) && !judged.models.includes(view.against)) return null;
  const [other, model] = view.against === RUN_BEFORE ? caseBefore(judged, subject) : [caseWith(judged, view.against), view.against];
  // An answer on which the app raised has failed, though no task has scored it.
  if (!other || [judged, other].some((one) => one.status !== "ok" && !one.fails?.length)) return null;
  const difference = Math.round(1e9 * (scoreOf(judged, subject, view.criterion) - scoreOf(other, model, view.criterion))) / 1e9;
  const parts = (one) => JSON.stringify([one.choice, one.grades?.map(({ verdict }) => verdict)]);
  const differs = ({ name, value }) => other.results.some((theirs) => theirs.name === name && theirs.value !== value);
  const changed = Math.abs(difference) > 0 || (!view.criterion && (judged.parts && other.parts ? judged.results.some(differs) : parts(judged) !== parts(other)));
  return { other, model, difference, changed, isDuel: other === judged && judged.scores.every((score) => score === null) };
}

// What "Difference from" starts on: the first choice that the model's cases can be compared with.
function usualAgainst(cases, model, choices) {
  const own = cases.filter(({ models }) => !model || models.includes(model));
  const others = choices.filter((against) => against !== model);
  return others.find((against) => own.some((judged) => comparisonOf(judged, { model, against }))) ?? others[0] ?? "";
}

// Every text of the question that this part of a case points to, and the names of its tools.
function textsIn(value, texts) {
  if (!value || typeof value !== "object") return [];
  if (Number.isInteger(value.text)) return [rawOf(texts[value.text])];
  return [value.tool, ...Object.values(value).flatMap((inner) => textsIn(inner, texts))];
}

function searchText(judged) {
  const { question, models, imageName, groups, sides, columns } = judged;
  const said = () => withParts(judged).map(({ grades, notes, calls }) => [grades, notes, calls.map((call) => call.reply)]);
  judged.text ??= [
    wholeOf(judged).id, ...models, ...withParts(judged).flatMap(({ error, choice }) => [error, choice]), imageName, ...groups.map(([, value]) => value),
    ...new Set(textsIn([sides, columns, said()], question.texts)),
  ].join("\n").toLowerCase();
  return judged.text;
}
