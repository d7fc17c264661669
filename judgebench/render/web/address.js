// The page's address holds the whole view. The form and the list are only ever drawn from it.
const PAGE_SIZE = 25;
const VISITED = "visited"; // Back finds its own place on the page, but a pasted address has none

function startList(cases) {
  const [form, list] = [part("filters"), part("cases")];
  prepareFilters(form, cases);
  const fields = [...form.elements].filter((field) => field.name);
  const unoffered = new Set(fields.filter((field) => field.parentElement.hidden));
  const [choices, usual] = [[...form.elements.against.options], new Map()];
  const criteria = criteriaOf(cases);
  let [view, found, filtered, typing, timer] = [{}, cases, null, null, 0];

  const parameters = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
  const valueOf = (field) => (field.type === "checkbox" ? (field.checked ? "1" : "") : field.value);

  // A value that no case has is shown and applied too, so that the form never differs from the list.
  function fill(field, value) {
    if (field.type === "checkbox") field.checked = Boolean(value);
    else if (field.options && value && ![...field.options].some((option) => option.value === value)) {
      field.append(new Option(value.replaceAll(OR, " or "), value));
      unoffered.delete(field);
    }
    if (field.type !== "checkbox" && field.value !== value) field.value = value;
    const isIdle = !value || (field.options && field.options.length < 3 && cases.length > 0);
    field.parentElement.hidden = unoffered.has(field) && isIdle;
  }

  function read() {
    const given = parameters();
    const model = given.get("model") ?? "";
    if (!usual.has(model)) usual.set(model, usualAgainst(cases, model, choices.map(({ value }) => value)));
    for (const choice of choices) choice.disabled = choice.value === model;
    const against = [null, model].includes(given.get("against")) ? usual.get(model) : given.get("against");
    for (const field of fields) fill(field, field.name === "against" ? against : given.get(field.name) ?? "");
    const values = Object.fromEntries(fields.map((field) => [field.name, valueOf(field)]));
    const compares = given.has("against") || values.change || values.sort.endsWith("difference");
    view = { ...values, against: compares ? values.against : "", open: given.getAll("open"), beside: given.getAll("beside") };
    const wanted = JSON.stringify([values, view.against]);
    if (wanted !== filtered) [found, filtered] = [matching(cases, view, criteria), wanted];
    const pages = Math.max(1, Math.ceil(found.length / PAGE_SIZE));
    const firstOpen = found.findIndex((judged) => judged.key === view.open[0]);
    const page = firstOpen >= 0 ? Math.floor(firstOpen / PAGE_SIZE) + 1 : Math.floor(Number(given.get("page"))) || 1;
    Object.assign(view, { pages, page: Math.max(1, Math.min(page, pages)) });
  }

  function go(change, isSameStep = false) {
    const given = parameters();
    change(given);
    history[isSameStep ? "replaceState" : "pushState"](VISITED, "", `#${given}`);
    read();
  }

  const comparisonFor = (judged) => comparisonOf(judged, view);

  function fillRow(row, judged) {
    row.querySelector(":scope > .stack")?.remove();
    row.open = view.open.includes(judged.key);
    if (!row.open) return;
    row.append(detailsOf(wholeOf(judged), comparisonFor(judged), view, (name) => putBeside(name, row)));
    bringVerdictNear(row);
  }

  function putBeside(name, row) {
    const top = row.getBoundingClientRect().top;
    go((given) => (given.has("beside", name) ? given.delete("beside", name) : given.append("beside", name)));
    onPage().forEach((judged, n) => fillRow(list.children[n], judged));
    scrollBy(0, row.getBoundingClientRect().top - top);
    [...row.querySelectorAll(".chip")].find((chip) => chip.textContent === name).focus({ preventScroll: true });
  }

  const onPage = () => found.slice((view.page - 1) * PAGE_SIZE, view.page * PAGE_SIZE);

  function draw() {
    const rows = onPage().map((judged) => {
      const row = rowOf(wholeOf(judged), comparisonFor(judged));
      row.firstChild.addEventListener("click", (event) => {
        event.preventDefault();
        typing = null;
        go((given) => {
          given[row.open ? "delete" : "append"]("open", judged.key);
          if (view.page > 1) given.set("page", view.page);
        });
        fillRow(row, judged);
      });
      return row;
    });
    list.replaceChildren(...(rows.length ? rows : [element("p", "soft", "No judgment matches.")]));
    onPage().forEach((judged, n) => fillRow(rows[n], judged));
    const applied = fields.filter((field) => view[field.name] && !field.parentElement.hidden);
    part("applied").textContent = applied.map((field) => {
      const title = [...field.parentElement.childNodes].find((node) => node.nodeType === Node.TEXT_NODE).data.trim();
      return field.type === "checkbox" ? title : `${title}: ${field.selectedOptions?.[0].text ?? field.value}`;
    }).join(" · ");
    part("clear").hidden = !applied.length;
    part("count").textContent = `${found.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")}`;
    part("place").textContent = `Page ${view.page} of ${view.pages.toLocaleString("en")}`;
    part("place").parentElement.hidden = view.pages < 2;
    [part("previous").disabled, part("next").disabled] = [view.page === 1, view.page === view.pages];
  }

  function show(isArrival) {
    clearTimeout(timer);
    typing = null;
    history.replaceState(VISITED, "");
    read();
    draw();
    if (isArrival && parameters().size) arriveAt(list.querySelector(".case[open] > summary") ?? part("judgments"));
  }

  function arriveAt(target) {
    target.scrollIntoView();
    target.focus({ preventScroll: true });
  }

  // Typing in one field is one step for the browser's Back button.
  function applyForm(field) {
    go((given) => {
      for (const name of ["page", "open"]) given.delete(name);
      for (const one of fields) {
        const isUnused = one.name === "against" && one !== field && !given.has("against");
        if (valueOf(one) && !isUnused) given.set(one.name, valueOf(one));
        else given.delete(one.name);
      }
    }, typing === field);
    typing = field.matches("input:not([type=checkbox])") ? field : null;
    draw();
  }

  function turnPage(by) {
    go((given) => {
      given.delete("open");
      given.set("page", view.page + by);
    });
    draw();
    list.querySelector("summary").focus();
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    clearTimeout(timer);
    if (target.matches("select, [type=checkbox]")) applyForm(target);
    else timer = setTimeout(() => applyForm(target), 150);
  });
  part("clear").addEventListener("click", () => {
    go((given) => [...given.keys()].forEach((name) => given.delete(name)));
    show(false);
    part("judgments").focus({ preventScroll: true }); // the button is gone
  });
  part("previous").addEventListener("click", () => turnPage(-1));
  part("next").addEventListener("click", () => turnPage(1));
  addEventListener("popstate", ({ state }) => show(state !== VISITED));
  addEventListener("pageshow", (event) => event.persisted && show(false));
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault(); // a link to a part of the page keeps the filters
    if (link.hash.includes("=")) follow(link.hash);
    else arriveAt(part(link.hash.slice(1)));
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input, select")) {
      event.preventDefault();
      form.elements.search.focus();
    }
  });

  function follow(address) {
    history.pushState(VISITED, "", address);
    show(true);
  }

  show(true);
  return follow;
}
