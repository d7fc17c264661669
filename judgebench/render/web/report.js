const [PRINT_WIDTH, PRINT_HEIGHT] = [620, 880]; // pixels, which fit on A4 and Letter

function unpacked(id) {
  const binary = atob(part(id).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function startThemes() {
  const [toggle, system] = [part("theme"), matchMedia("(prefers-color-scheme: dark)")];
  const isDark = () => (document.documentElement.dataset.theme ?? (system.matches ? "dark" : "light")) === "dark";
  const update = () => (toggle.textContent = isDark() ? "Light theme" : "Dark theme");
  toggle.addEventListener("click", () => {
    document.documentElement.dataset.theme = isDark() ? "light" : "dark";
    update();
  });
  system.addEventListener("change", update);
  toggle.hidden = false;
  update();
}

// report.css shrinks what cannot wrap or be split: a chart to one page, and a table or a formula to its width.
function fitToPaper(charts) {
  for (const holder of charts) {
    drawChart(holder, PRINT_WIDTH);
    holder.style.setProperty("--fit", Math.min(1, PRINT_HEIGHT / holder.offsetHeight));
  }
  for (const one of document.querySelectorAll(".rendered :is(table, math)")) {
    Object.assign(one.style, { width: "min-content", maxWidth: "none" });
    const indent = one.closest(".text").clientWidth - one.parentElement.closest(":not(span, em, strong, th, td, tr, table)").clientWidth;
    one.style.setProperty("--fit", Math.min(1, (PRINT_WIDTH - indent) / one.getBoundingClientRect().width));
    Object.assign(one.style, { width: "", maxWidth: "" });
  }
}

// Paper cannot be clicked or scrolled, so what is folded opens, and the charts get the paper's width.
function startFitting(charts) {
  let [opened, isPrinting] = [[], false];
  const redraw = () => charts.forEach((holder) => isPrinting || holder.layout.width === holder.clientWidth || drawChart(holder));
  addEventListener("resize", redraw);
  addEventListener("beforeprint", () => {
    [opened, isPrinting] = [[...document.querySelectorAll("details:is(.numbers, .folded):not([open], .whole)")], true];
    for (const details of opened) details.open = true;
    fitToPaper(charts);
  });
  addEventListener("afterprint", () => {
    for (const details of opened) details.open = false;
    isPrinting = false;
    redraw();
  });
  redraw();
}

async function start() {
  startThemes();
  const charts = document.querySelectorAll(".chart");
  for (const holder of charts) sizeChart(holder); // first, so that the place of a linked case does not move
  const lines = (await unpacked("data")).split("\n").filter(Boolean);
  const follow = startList(casesOf(lines.map((line) => JSON.parse(line))));
  document.head.append(element("script", "", await unpacked("library"))); // the page's policy has its hash
  for (const holder of charts) {
    await drawChart(holder);
    holder.on("plotly_click", ({ points: [point] }) => point.customdata && follow(point.customdata));
    await new Promise((resolve) => setTimeout(resolve)); // so that the page answers in between
  }
  startFitting(charts);
  document.body.dataset.ready = "true";
}

start().catch((error) => {
  part("cases").append(element("p", "notice bad", `This page did not load whole: ${error.message}`));
});
