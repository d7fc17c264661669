// Giving a label never moves on: only Enter, the arrows and the list of cases do. So a double click,
// a stray Space or a second digit can only touch the label that the rater is looking at.
const SETTLE_MS = 350; // a new case takes no label until input has paused for this long
const TYPING_MS = 1000; // after this pause, a digit starts a new number
const SLOW_MS = 600; // a request that takes longer says so

// The case in view, or their number once past the last; the ask that keys go to; and the case's data.
let [index, current, shown] = [0, 0, { done: [] }];
let [typed, typedAt, isBadNumber] = ["", 0, false];
let [isMoving, isSettling, settleTimer] = [false, false, 0];
let queue = Promise.resolve();
let [task, unsaved] = ["", 0];

class Refusal extends Error {}

async function request(route, change) {
  const options = change && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(change) };
  const timer = setTimeout(() => (part("waiting").hidden = false), SLOW_MS);
  try {
    const response = await fetch(String(route), options);
    if (!response.ok) throw Object.assign(new Refusal(await response.text()), { status: response.status });
    return await response.json();
  } finally {
    clearTimeout(timer);
    part("waiting").hidden = true;
  }
}

const causeOf = (error) => (error instanceof Refusal ? error.message : "`judgebench label` is no longer running. Start it again, and open the address that it prints.");
const complain = (text) => Object.assign(part("problem"), { hidden: !text, textContent: text });
const inOrder = (step) => (queue = queue.then(step).catch((error) => complain(`This page has a fault: ${error.message}`)).then(draw));
const labelsOf = ({ given, said, notes, moved, done }) => ({ given, said, notes, moved, done });

// Says whether it was saved. A request that gets no reply may still have arrived.
async function send(what, change) {
  let isSent = false;
  part("saved").textContent = `Saving the ${what}…`;
  unsaved += 1;
  try {
    await request("state");
    isSent = true;
    Object.assign(shown, labelsOf(await request(index, change)));
    return true;
  } catch (error) {
    const isUnknown = isSent && !(error instanceof Refusal);
    complain(isUnknown ? `No reply came, so this ${what} may or may not be saved.` : `This ${what} was not saved: ${causeOf(error)}`);
    // Until the rater has looked, every further change to what was overtaken is refused too.
    if (isUnknown || error.status === 409) part("problem").append(" ", button("", once(reopen), "Show what is saved"));
    return false;
  } finally {
    part("saved").textContent = "";
    unsaved -= 1;
  }
}

function save(ask, change) {
  const asked = index;
  current = ask;
  inOrder(async () => {
    if (asked !== index || !(await send("label", { ask, seen: shown.said[ask], ...change }))) return;
    const place = `case ${index + 1}${shown.asks.length > 1 ? `, part ${ask + 1}` : ""}`;
    part("saved").textContent = shown.said[ask] === null ? `Withdrew the label of ${place}.` : `Saved for ${place}: ${shown.said[ask]}`;
    if (!isBadNumber) complain("");
  });
}

async function saveNote() {
  const [ask, note] = [Number(part("note").dataset.ask), part("note").value.trim()];
  if (!shown.asks || note === part("note").dataset.seen) return true;
  const isSaved = await send("note", { ask, note, seen: part("note").dataset.seen });
  if (isSaved) {
    part("note").dataset.seen = note;
    if (part("problem").textContent.includes("his note")) complain("");
    part("saved").textContent = `${note ? "Saved" : "Removed"} the note of case ${index + 1}.`;
  }
  return isSaved;
}

function choose(ask, option) {
  if (isMoving || isSettling) return;
  [typed, isBadNumber] = ["", false];
  save(ask, { option });
}

function numberIn(text, { numbers, scale }) {
  const number = /^-?\d*[.,]?\d+$/.test(text) ? Number(text.replace(",", ".")) : NaN;
  return (scale ? scale[0] <= number && number <= scale[1] : numbers.includes(number)) ? number : null;
}

function enterNumber(ask, text) {
  const number = numberIn(text, shown.asks[ask]);
  const start = ask === current ? typed.replace(/[.,]$/, "") : "";
  const mayGoOn = text.startsWith(start) || numberIn(start + text, shown.asks[ask]) !== null;
  const isStartSaved = mayGoOn && numberIn(start, shown.asks[ask]) !== null;
  [typed, typedAt, isBadNumber, current] = [text, performance.now(), number === null && text !== "", ask];
  const isOffScale = isBadNumber && !/^-$|[.,]$/.test(text);
  if (number !== null) save(ask, { number });
  else if (!text || (isOffScale && isStartSaved)) save(ask, { option: null }); // or "11" would stay as a 1
  complain(isOffScale ? `${text} is not on this scale, and was not saved. Choose again.` : "");
  draw();
}

function typeDigit(key) {
  const isOneNumber = /^(-\d|-?\d*[.,]\d|-?\d+[.,])$/.test(typed + key) && /\D/.test(typed.slice(-1) + key);
  const goesOn = isOneNumber || performance.now() - typedAt <= TYPING_MS; // "7." waits for its digit
  enterNumber(current, goesOn ? typed + key : key);
}

function settle() {
  clearTimeout(settleTimer);
  isSettling = true;
  settleTimer = setTimeout(() => {
    isSettling = false;
    draw();
  }, SETTLE_MS);
}

// `step` runs once all that came before it is saved. No label is taken meanwhile.
function move(step) {
  if (isMoving) return;
  isMoving = true;
  inOrder(async () => {
    try {
      if (await saveNote()) await step();
    } catch (error) {
      complain(`The next case could not be opened. Nothing that was saved is lost. ${causeOf(error)}`);
    } finally {
      isMoving = false;
      part("jump").value = index;
    }
  });
}

async function open(wanted) {
  const isPast = !(wanted >= 0 && wanted < shown.done.length);
  shown = await request(isPast ? "state" : wanted);
  index = isPast ? shown.done.length : wanted;
  [current, typed, isBadNumber] = [isPast ? 0 : Math.max(shown.said.indexOf(null), 0), "", false];
  history.replaceState(null, "", isPast ? location.pathname : `#${index + 1}`);
  complain("");
  part("note").dataset.ask = "";
  part("asks").replaceChildren(...(shown.asks ?? []).map(askBlock));
  part("case").replaceChildren(...(isPast ? [ending()] : caseBlocks()));
  [part("told").textContent, part("rule").hidden] = [shown.rule ?? "", !shown.rule];
  if (!isPast) makeRoom();
  part("case").focus({ preventScroll: true });
  part("case").scrollTop = part("form").scrollTop = 0;
  settle();
  draw();
  if (!isPast) goToAsk(current);
  if (document.querySelector(".earlier")) document.querySelector(".judged").scrollIntoView();
}

// A note that could not be saved stays in its box.
function reopen() {
  inOrder(async () => {
    try {
      Object.assign(shown, labelsOf(await request(index)));
    } catch (error) {
      return complain(causeOf(error));
    }
    const box = part("note");
    if (box.value.trim() !== box.dataset.seen) box.dataset.seen = shown.notes[box.dataset.ask];
    [typed, isBadNumber] = ["", false];
    complain("");
    part("saved").textContent = `The file has: ${shown.said[current] ?? "no label"}`;
  });
}

function ending() {
  const left = shown.done.filter((done) => !done).length;
  if (!left) return element("p", "finished", "All labelled and saved. Press Ctrl-C in the terminal. It then writes the report, with your labels and notes.");
  const resume = button("", () => move(() => open(shown.done.indexOf(false))), "Go to the first of them");
  const text = `You skipped ${counted(left, "case")}. If the hard cases are left out, your labels are no longer a random subset.`;
  return element("div", "finished stack", element("p", "", text), element("p", "", resume));
}

function caseBlocks() {
  const { sides, texts } = shown;
  const isWhole = sides.some(({ turns }) => turns.at(-1).slice(1).some(({ role }) => role === "user"));
  const titles = sides.map((_, n) => (isWhole ? "The whole conversation" : "Answer") + (sides.length > 1 ? ` ${n + 1}` : ""));
  const picture = pictureOf(shown.image, shown.image_name, "is not in the run folder, so it cannot be shown. Skip this case if you need it.");
  const { earlier, judged } = conversation(sides, texts, { titles, picture, judgedTitle: (title) => `${title} · label this` });
  if (earlier) judged.prepend(button("above", () => earlier.scrollIntoView(), "↑ The conversation began earlier. Read that first"));
  return [task && element("p", "soft", `The task: ${task}`), earlier, judged].filter(Boolean);
}

// If the answers would start below the screen, what supports them is cut short until it is asked for.
function makeRoom() {
  const judged = document.querySelector(".judged");
  const top = (node) => node.getBoundingClientRect().top;
  if (top(judged.lastChild) - top(judged) < part("case").clientHeight * 0.6) return;
  const titleOf = (block) => block.querySelector("h4")?.textContent.split(" ")[0];
  const supports = [...judged.children].slice(0, -1).filter((block) => block.matches("div:not(.asked):has(.text)"));
  for (const [title, blocks] of Map.groupBy(supports, titleOf)) {
    const box = element("div", "stack cut");
    blocks[0].before(box);
    box.append(...blocks);
    if (box.scrollHeight < box.clientHeight + 60) {
      box.classList.remove("cut"); // the button would take as much room
      continue;
    }
    const more = button("above more", () => {
      box.classList.remove("cut");
      more.remove();
      part("case").focus({ preventScroll: true });
    }, `Show all${["Reference", "Context"].includes(title) ? ` of the ${title.toLowerCase()}` : ""}`);
    box.after(more);
  }
}

// The second click of a double click is ignored, wherever it lands.
const once = (action) => (event) => {
  if (event.detail) part("case").focus({ preventScroll: true }); // so that Space scrolls
  if (event.detail < 2) action();
};

function askBlock({ title, options, numbers, scale }, ask, all) {
  const buttons = options.map(([key, text], option) => {
    const [hint, isBare] = numbers ? [String(numbers[option]), text === String(numbers[option])] : [key, false];
    return button(`option ${text.length > 24 ? "long" : ""}`, once(() => choose(ask, option)), element("kbd", numbers ? "" : "key", hint), !isBare && ` ${text}`);
  });
  const box = scale && Object.assign(element("input"), { placeholder: "or type", ariaLabel: "Any score on the scale", autocomplete: "off" });
  if (box) {
    box.addEventListener("input", () => enterNumber(ask, box.value.trim()));
    // What is typed replaces the label, and is not added to its end.
    box.addEventListener("focus", () => box.select());
    box.addEventListener("click", () => box.select());
    box.addEventListener("blur", () => (typedAt = -Infinity));
  }
  const withdraw = button("withdraw", once(() => choose(ask, null)), "Withdraw");
  const heading = element("h2", "", all.length > 1 && element("span", "soft", `${ask + 1}/${all.length} `), title);
  heading.addEventListener("click", () => inOrder(() => goToAsk(ask)));
  return element("div", "ask", heading, element("div", "options", buttons, box, withdraw));
}

// Every part is visited in turn, also on a finished case. Otherwise a key that is meant to correct
// the second part would label the next case.
function nextAsk() {
  const { said } = shown;
  if (said[current] === null) return current;
  return current + 1 < said.length ? current + 1 : said.indexOf(null);
}

function next() {
  if (isSettling) return; // a key was just ignored, and the rater should see that first
  move(async () => {
    if (!shown.asks || isBadNumber || !part("problem").hidden) return;
    const ask = nextAsk();
    if (ask < 0) return open(shown.done.indexOf(false, index + 1));
    if (ask === current) part("saved").textContent = "Choose a label first, or skip this case.";
    goToAsk(ask);
  });
}

function goToAsk(ask) {
  [current, typed, isBadNumber] = [Math.max(0, Math.min(ask, shown.asks.length - 1)), "", false];
  part("case").focus({ preventScroll: true });
  part("asks").children[current].scrollIntoView({ block: "nearest" });
}

function draw() {
  const { done, asks, given, said } = shown;
  const labelled = done.filter(Boolean).length;
  part("place").textContent = asks ? `Case ${index + 1} of ${done.length}` : "Finished";
  part("count").textContent = `${labelled} labelled`;
  Object.assign(part("progress"), { max: done.length || 1, value: labelled });
  const names = [...done.map((isDone, n) => `Case ${n + 1}${isDone ? " ✓" : ""}`), "The end"];
  if (names.join() !== [...part("jump").options].map((option) => option.text).join()) part("jump").replaceChildren(...names.map((name, n) => new Option(name, n)));
  if (!isMoving) part("jump").value = index;
  [...part("asks").children].forEach((block, ask) => {
    block.classList.toggle("current", ask === current);
    block.querySelectorAll(".option").forEach((choice, option) => Object.assign(choice, { ariaPressed: String(given[ask] === option), disabled: isSettling }));
    block.querySelector(".withdraw").disabled = isSettling || said[ask] === null;
    const box = block.querySelector("input");
    if (box) box.disabled = isSettling;
    if (box && box !== document.activeElement) box.value = ask === current && typed ? typed : said[ask] ?? "";
  });
  document.querySelectorAll(".column.answer").forEach((column, n) => column.classList.toggle("aside", shown.sides.length > 2 && !asks[current].about.includes(n)));
  drawNote();
  part("back").disabled = index === 0;
  part("skip").disabled = !asks;
  part("next").lastChild.textContent = asks && said.some((label, ask) => ask > current || (label === null && ask !== current)) ? "Next part" : "Next case";
  part("next").disabled = !asks || said[current] === null;
  document.body.dataset.ready = String(!isMoving && !isSettling);
}

// Asks about the same answers share a row of the file, and so a note.
function drawNote() {
  const [{ asks, notes, moved }, box] = [shown, part("note")];
  part("noting").hidden = !asks;
  if (!asks) return;
  const ask = asks.findIndex(({ about }) => String(about) === String(asks[current].about));
  const isUnsaved = box.dataset.ask !== "" && (box.value.trim() !== box.dataset.seen || box === document.activeElement);
  if (isUnsaved) return;
  const isPartial = asks[ask].about.length < shown.sides.length;
  part("noted").textContent = `Note${isPartial ? ` on answer ${asks[ask].about.map((n) => n + 1).join(" and ")}` : ""} (${moved[ask] ? "written with the answers in another order" : "optional"})`;
  box.value = notes[ask];
  Object.assign(box.dataset, { ask, seen: notes[ask] });
}

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || target.matches("select")) return;
  const hasOwnEnter = target.matches("textarea, summary, button:not(.option[aria-pressed=true])");
  if (key === "Enter" && !hasOwnEnter) {
    event.preventDefault();
    if (!event.repeat) event.shiftKey && shown.asks ? move(() => goToAsk(current - 1)) : next();
    return;
  }
  if (key === "Escape") part("case").focus({ preventScroll: true });
  if (event.repeat || target.matches("textarea, input")) return;
  if (key === "ArrowLeft" || key === "ArrowRight") return part(key === "ArrowLeft" ? "back" : "skip").click();
  if (!shown.asks) return;
  if (isMoving || isSettling) return settle();
  const { options, numbers } = shown.asks[current];
  const option = options.findIndex(([own]) => own === key.toLowerCase());
  if (numbers && /^[\d.,-]$/.test(key)) typeDigit(key);
  else if (key === "Delete" || key === "Backspace") choose(current, null);
  else if (option >= 0 && !numbers) choose(current, option);
  else if (/^\d$/.test(key)) complain(`${key} is not one of the choices. Choose again.`);
}

part("back").addEventListener("click", once(() => move(() => open(index - 1))));
part("skip").addEventListener("click", once(() => move(() => open(index + 1))));
part("next").addEventListener("click", once(next));
part("jump").addEventListener("change", () => {
  const wanted = Number(part("jump").value);
  move(() => open(wanted));
});
part("note").addEventListener("blur", () => inOrder(saveNote));
document.addEventListener("keydown", onKey);
addEventListener("hashchange", () => move(() => open(Number(location.hash.slice(1)) - 1)));
addEventListener("beforeunload", (event) => (unsaved || (shown.asks && part("note").value.trim() !== part("note").dataset.seen)) && event.preventDefault());

part("rule").open = matchMedia("(min-width: 901px)").matches; // a phone has no room for it
move(async () => {
  shown = await request("state");
  [task, part("rater").textContent] = [shown.task, shown.rater];
  await open(location.hash ? Number(location.hash.slice(1)) - 1 : shown.done.indexOf(false));
});
