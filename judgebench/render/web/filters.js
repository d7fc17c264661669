// A view has the value of each field of the form. These turn one into a list of cases.
const FLAGS = { failed: (c) => c.status !== "ok", flipped: (c) => c.flipped, disagrees: (c) => withParts(c).some((one) => one.disagrees), noted: (c) => withParts(c).some((one) => one.notes) };
const CHANGES = {
  changed: ({ changed }) => changed,
  lower: ({ difference }) => difference < 0,
  higher: ({ difference }) => difference > 0,
  same: ({ changed }) => !changed,
};
const GROUP = "by.";
const OR = "\n"; // between several values of a group, as in groups.py

const distinctValues = (values) => [...new Set(values)].filter(Boolean).sort(collator.compare);
const criteriaOf = (cases) => [...new Set(cases.flatMap(withParts).flatMap((c) => Object.keys(c.scores.find((score) => score && typeof score === "object") ?? {})))];

// Offer only the filters that can tell these cases apart.
function prepareFilters(form, cases) {
  const fields = form.elements;
  const offer = (select, values, fewest = 2) => {
    for (const value of values) select.append(new Option(value.length > 90 ? `${value.slice(0, 89)}…` : value, value));
    select.parentElement.hidden = values.length < fewest;
  };
  const everything = cases.flatMap(withParts);
  const failures = new Set(cases.flatMap((c) => c.fails ?? []));
  offer(fields.fails, failures.size ? [ANY_PART, ...failures] : []);
  const models = distinctValues(cases.flatMap((c) => c.models));
  const hasRuns = cases.some((c) => c.run !== c.question.cases[0].run);
  offer(fields.task, [...new Set(everything.filter((c) => !c.parts).map((c) => c.question.task))]);
  offer(fields.run, [...new Set(cases.map((c) => c.runName))]);
  offer(fields.model, models);
  offer(fields.verdict, distinctValues(everything.map((c) => verdictsOf(c)[0])));
  offer(fields.reason, distinctValues(everything.map((c) => c.status === "failed" && c.error)).slice(0, 200));
  offer(fields.criterion, criteriaOf(cases), 1);
  const opponent = cases.find((c) => c.models.length > 1)?.models[0];
  offer(fields.against, [...new Set([hasRuns && RUN_BEFORE, opponent, ...models])].filter(Boolean));
  fields.change.parentElement.hidden = fields.against.parentElement.hidden;
  const isUseless = { difference: fields.against.parentElement.hidden, unsupported: !cases.some(unsupportedIn) };
  for (const option of fields.sort.options) option.hidden = isUseless[option.value.replace("-", "")];
  for (const [name, pairs] of Map.groupBy(everything.flatMap((c) => c.groups), ([name]) => name)) {
    const select = Object.assign(element("select", "", new Option("All", "")), { name: GROUP + name });
    fields.verdict.parentElement.before(element("label", "caption", name[0].toUpperCase() + name.slice(1), select));
    offer(select, distinctValues(pairs.map(([, value]) => value)));
  }
  fields.least.parentElement.hidden = fields.most.parentElement.hidden = !everything.some((c) => c.scores.some((score) => score !== null));
  const isSwapped = (c) => c.flipped || new Set(c.calls.map((call) => call.order.length > 1 && call.order[0])).size > 1;
  const applies = { failed: true, flipped: cases.some(isSwapped), disagrees: everything.some((c) => c.labels), noted: cases.some(FLAGS.noted) };
  for (const [name, holds] of Object.entries(FLAGS)) {
    fields[name].nextElementSibling.textContent = cases.filter(holds).length.toLocaleString("en");
    fields[name].parentElement.hidden = !applies[name];
  }
}

// Words and "quoted phrases" must all be there. A criterion with a number, as in `accuracy 1`, is that score.
function searchTests(view, criteria) {
  let rest = view.search.toLowerCase();
  const phrases = [];
  rest = rest.replace(/"([^"]+)"/g, (_, phrase) => phrases.push(phrase) && " ");
  const tests = [];
  for (const name of criteria.toSorted((a, b) => b.length - a.length)) {
    const spelt = name.toLowerCase().replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replaceAll("_", "[_ ]");
    rest = rest.replace(new RegExp(`(?<!\\S)${spelt}\\s*[\\s:=]\\s*(-?\\d+(?:\\.\\d+)?),?(?!\\S)`, "g"), (_, number) => {
      tests.push((c) => scoreOf(c, subjectOf(c, view), name) === Number(number));
      return " ";
    });
  }
  const wanted = [...phrases, ...rest.split(/\s+/).filter(Boolean)];
  return [...tests, wanted.length && ((c) => wanted.every((text) => searchText(c).includes(text)))];
}

function matching(cases, view, criteria) {
  const score = (c) => scoreOf(c, subjectOf(c, view), view.criterion);
  const groups = Object.entries(view).filter(([name, value]) => name.startsWith(GROUP) && value);
  const tests = [
    view.task && ((c) => c.question.task === view.task),
    view.fails && ((c) => wholeOf(c).fails?.some((name) => [name, ANY_PART].includes(view.fails))),
    view.run && ((c) => c.runName === view.run),
    view.model && ((c) => c.models.includes(view.model)),
    view.id.trim() && ((c) => wholeOf(c).id === view.id.trim()),
    ...groups.map(([field, value]) => (c) => withParts(c).some(({ groups: own }) => own.some((group) => GROUP + group[0] === field && [value, ...value.split(OR)].includes(group[1])))),
    view.verdict && ((c) => verdictsOf(c, subjectOf(c, view)).includes(view.verdict)),
    view.reason && ((c) => withParts(c).some(({ error }) => error === view.reason)),
    view.criterion && ((c) => !Number.isNaN(score(c))),
    view.least && ((c) => score(c) >= Number(view.least)),
    view.most && ((c) => score(c) <= Number(view.most)),
    ...Object.entries(FLAGS).map(([name, holds]) => view[name] && holds),
    view.model && view.against && view.against !== RUN_BEFORE && ((c) => comparisonOf(c, view)),
    view.change && ((c) => [comparisonOf(c, view)].some((found) => found && CHANGES[view.change]?.(found))),
    ...searchTests(view, criteria),
  ].filter(Boolean);
  const found = (view.task ? cases.flatMap(withParts) : cases).filter((judged) => tests.every((test) => test(judged)));
  if (view.sort === "id") return found;
  const urgency = ({ parts, fails, status }) => (!parts ? 0 : fails.length ? 2 : Number(status !== "ok"));
  if (!view.sort) return found.sort((a, b) => urgency(wholeOf(b)) - urgency(wholeOf(a)));
  const measure = view.sort.endsWith("score") ? score : view.sort.endsWith("unsupported") ? unsupportedIn : (c) => comparisonOf(c, view)?.difference ?? NaN;
  const sign = view.sort.startsWith("-") ? -1 : 1;
  const keyed = found.map((judged) => [sign * measure(judged), judged]);
  // Cases without the number come last.
  return keyed.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || a - b || 0).map(([, judged]) => judged);
}
