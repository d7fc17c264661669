// One case: its row in the list, and what opens under it.
const tag = (text, tone = "") => element("span", `tag ${tone}`, text);
const nameOf = (judged, model) => (judged.sampled?.includes(model) ? `${model}, answer ${judged.sample}` : model);

function claimsTag({ unsupported, groups, grades }) {
  if (unsupported) return tag(counted(unsupported, "unsupported claim"), "bad");
  return grades && groups.some(([name, value]) => name === "claims" && value === "none") && tag("makes no claim", "bad");
}

// What the answer fails, and the scores that neither pass nor fail.
function answerTags(answer) {
  const { fails, results, parts, scores: [score], models: [model] } = answer;
  const told = ({ name, passed, value }) => {
    if (passed === false) return tag(`✗ ${name}${typeof value === "string" ? `: ${value}` : ""}`, "bad");
    return passed === null && value !== null && tag(`${name}: ${worded(value)}`);
  };
  const ungraded = parts.filter(({ status }) => status !== "ok" && !answer.isAppError);
  return [
    tag(nameOf(answer, model)), answer.isAppError && tag(`✗ ${answer.error.split("\n")[0].slice(0, 80)}`, "bad"), results.map(told),
    parts.map(claimsTag), ungraded.map(({ task, status }) => tag(`${task}: ${status === "failed" ? "not graded" : status}`, "warn")),
    !fails.length && score && tag("✓ passed", "good"), FLAGS.disagrees(answer) && tag("disagrees", "warn"), FLAGS.noted(answer) && tag("note"),
  ];
}

function tagsOf(judged) {
  if (judged.parts) return answerTags(judged);
  if (judged.status !== "ok") return [tag(judged.models.map((model) => nameOf(judged, model)).join(", ")), tag(judged.status, "bad")];
  const tags = judged.models.map((model, n) => {
    const text = nameOf(judged, model) + (judged.scores[n] === null || judged.choice ? "" : `: ${worded(judged.scores[n])}`);
    return judged.winner === model ? tag(`✓ ${text}`, "good") : tag(text);
  });
  return [...tags, claimsTag(judged), judged.winner === "tie" && tag("tie"), judged.choice && tag(judged.choice), judged.themes?.map((name) => tag(name, "warn")),
    judged.flipped && tag("flipped", "warn"), judged.disagrees && tag("disagrees", "warn"), judged.notes && tag("note")];
}

function changeTag({ difference, changed, model, isDuel }) {
  if (isDuel) return difference ? tag(`${difference > 0 ? "wins" : "loses"} against ${model}`, difference > 0 ? "good" : "bad") : tag(`level with ${model}`);
  if (!changed) return tag(`same as ${model}`);
  if (!difference) return tag(`differs from ${model}`, "warn");
  return tag(`${difference > 0 ? "+" : "−"}${rounded(Math.abs(difference))} against ${model}`, difference > 0 ? "good" : "bad");
}

function callBlock(call, judged) {
  const places = call.order.map((model, n) => `${String.fromCharCode(65 + n)} = ${model}`).join(", ");
  const saw = call.order.length > 1 ? `saw ${places}` : judged.models.length > 1 && call.order.length && `saw ${call.order[0]}`;
  const reply = call.reply && judged.question.texts[call.reply.text];
  const block = textBlock([call.title, saw].filter(Boolean).join(" · "), reply ?? "No reply was stored.", "call");
  const favours = call.favours && call.favours !== "tie" ? `, which favours ${call.favours}` : "";
  if (call.error) block.append(element("p", "notice bad", call.error));
  else if (call.reading !== null && call.reading !== rawOf(reply ?? "").trim()) block.append(element("p", "caption", `Read as ${worded(call.reading)}${favours}`));
  return block;
}

function gradeBlock({ name, about, verdict, tone, detail, reasons, labels }, texts) {
  const said = labels.map(([rater, value]) => `${rater || "A label"}: ${worded(value)}`).join(" · ");
  return element("div", "grade", tag(verdict, tone), element("div", "block",
    element("p", "about", name ?? rawOf(texts[about.text])),
    detail && element("p", "soft", detail),
    reasons.map(([speaker, { text }]) => textBlock(speaker, texts[text], "reason")),
    said && element("p", "caption", said)));
}

const failuresFirst = (list, fails) => list.toSorted((a, b) => fails(b) - fails(a));

function answerBlock(answer, isOneOfSeveral) {
  const measures = Object.entries(answer.measures).map((pair) => pair.join(" "));
  // An error of the app is the same in every task, so it is told once.
  const parts = answer.parts.filter(({ error }) => !answer.isAppError || error !== answer.error);
  const weight = ({ results, isChecks, status }) => 4 * results.some(({ passed }) => passed === false) + 2 * (status !== "ok") + Boolean(isChecks);
  return element("div", "stack",
    isOneOfSeveral && element("div", "head", element("span", "tags", answerTags(answer))),
    answer.isAppError && element("p", "notice bad", answer.error),
    measures.length > 0 && element("p", "caption measures", measures.join(" · ")),
    failuresFirst(parts, weight).map((part) => verdictBlock(part)));
}

function partHead({ task, results, choice, scores: [score], status, isChecks }) {
  const verdicts = results.map(({ passed }) => passed);
  const tone = verdicts.includes(false) ? "bad" : verdicts.includes(true) && status === "ok" ? "good" : "";
  const words = [{ bad: "✗", good: "✓" }[tone], choice ?? (typeof score === "number" ? worded(score) : { bad: "failed", good: "passed" }[tone])];
  return element("div", "head part", element("h3", "", isChecks ? "Checks" : task), words[1] && tag(words.filter(Boolean).join(" "), tone));
}

function verdictBlock(judged, isOneOfSeveral) {
  if (judged.parts) return answerBlock(judged, isOneOfSeveral);
  const { question: { texts }, labels, notes, rubric } = judged;
  const grades = judged.answer && judged.grades ? failuresFirst(judged.grades, ({ tone }) => tone === "bad") : judged.grades;
  const calls = element("div", "beside calls", judged.calls.map((call) => callBlock(call, judged)));
  const levels = rubric.map(([name, own]) => element("dl", "record levels", own.map(([score, text]) => [element("dt", "", `${name} ${score}`), element("dd", "", text)])));
  return element("div", `stack verdict${judged.isChecks ? " checks" : ""}`,
    judged.answer ? partHead(judged) : element("div", "head", element("h3", "", judged.isChecks ? "Checks" : "The judge's verdict"), isOneOfSeveral && element("span", "tags", tagsOf(judged))),
    judged.error && element("p", "notice bad", judged.error),
    grades && element("div", "grades", grades.map((grade) => gradeBlock(grade, texts))),
    levels.length > 0 && folded("All levels of the rubric", levels),
    grades && judged.calls.length ? folded(`The judge's whole ${judged.calls.length > 1 ? `replies (${judged.calls.length})` : "reply"}`, calls) : judged.calls.length > 0 && calls,
    labels && element("div", "block labels", element("h4", "", "Labels"), element("div", "tags", labels.map(([rater, said]) => tag(rater ? `${rater}: ${said}` : said)))),
    notes?.map(([title, { text }]) => textBlock(title, texts[text], "note")));
}

// The other answers to this question that can be put beside the case's own, each with its case.
function neighboursOf(judged) {
  const own = judged.models.map((model) => nameOf(judged, model));
  const found = new Map();
  for (const other of sameTurn(judged)) {
    for (const model of other.models) {
      const name = nameOf(other, model);
      if (!own.includes(name) && !found.has(name)) found.set(name, name === model ? caseWith(judged, model) : other);
    }
  }
  return found;
}

function imageOf({ image, imageName }) {
  const holder = part(`image-${image}`);
  const url = holder && `data:${holder.dataset.type};base64,${holder.textContent}`;
  if (image === -1) return pictureOf(null, imageName ?? "of this question", "is left out, to keep this page small. The run folder has it.");
  return pictureOf(url, imageName, "was not at hand during the run, so it is not in this page.");
}

function detailsOf(judged, comparison, view, onBeside) {
  const { id, question: { task, texts } } = judged;
  const neighbours = neighboursOf(judged);
  const isCompared = (other) => other === (comparison && wholeOf(comparison.other));
  const chosen = [...neighbours].filter(([name, other]) => view.beside.includes(name) || isCompared(other));
  const involved = [...new Set([judged, ...chosen.map(([, other]) => other)])];
  const columns = new Map();
  for (const one of involved.filter(({ sides }) => sides)) {
    one.models.forEach((model, n) => {
      const name = nameOf(one, model);
      if (one === judged || chosen.some(([own]) => own === name)) columns.set(name, one.sides[n]);
    });
  }
  const chips = [...neighbours].map(([name, other]) => {
    const chip = button("chip", () => onBeside(name), name);
    return Object.assign(chip, { ariaPressed: String(chosen.some(([own]) => own === name)), disabled: isCompared(other) });
  });
  const groups = judged.groups.filter(([name]) => name !== "turn" || judged.question.cases.some(({ turn }) => turn > 1));
  const shown = columns.size > 0 && conversation([...columns.values()], texts, { titles: [...columns.keys()], picture: imageOf(judged) });
  return element("div", "stack",
    element("p", "caption", [!judged.parts && task, `id ${id}`, ...groups.map((group) => group.join(" "))].filter(Boolean).join(" · ")),
    chips.length > 0 && element("div", "chips", element("span", "caption", "Show side by side:"), chips),
    shown ? element("div", "stack texts", shown.earlier, shown.judged) : element("p", "soft", "The source has no text of the question or the answers."),
    element("div", "beside verdicts", involved.map((one) => verdictBlock(one, involved.length > 1))),
    judged.columns && folded("Other columns of the row", judged.columns.map(([name, { text }]) => textBlock(name, texts[text]))));
}

// After a conversation that is taller than the window, the judge's reason would be hard to find.
function bringVerdictNear(row) {
  const [texts, verdicts] = [row.querySelector(".texts"), row.querySelector(".verdicts")];
  if (texts?.offsetHeight > Math.max(innerHeight, verdicts.offsetHeight)) texts.before(verdicts);
}

function rowOf(judged, comparison) {
  const { id, question: { texts } } = judged;
  const asked = judged.sides?.[0].turns.at(-1).find(({ role }) => role === "user")?.content ?? judged.calls[0]?.reply;
  const row = element("details", "case", element("summary", "",
    element("span", "id", id + (judged.turn > 1 ? `, turn ${judged.turn}` : "")),
    element("span", "question", asked && rawOf(texts[asked.text]).slice(0, 300)),
    element("span", "tags", tagsOf(judged), comparison && changeTag(comparison))));
  row.dataset.key = judged.key;
  return row;
}
