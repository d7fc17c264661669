// Okabe and Ito's colours, which stay apart for colour-blind readers, led by the page's blue.
const PALETTE = ["#3b74e8", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6bd6", "#8a8f98"];
const VERDICT_COLOURS = ["#3b74e8", "#a9b1bf", "#e69f00"];
const MARKS = {
  worse: { colour: "#d55e00", symbol: "triangle-down", size: 16 },
  better: { colour: "#009e73", symbol: "triangle-up", size: 16 },
  changed: { colour: "#8c6bd6", symbol: "diamond", size: 13 },
};
const LONGEST_LABEL = 28;
const MOST_TICKS = 14;
const LINE_HEIGHT = 16;
const MOST_LINES = 6;
const SMALLEST_RADAR = 190;
const ruler = document.createElement("canvas").getContext("2d");
const modelColours = new Map();

// Plotly reads a few tags and entities in its labels.
function plain(text) {
  const letters = [...String(text)];
  const short = letters.length > LONGEST_LABEL ? `${letters.slice(0, 13).join("")}…${letters.slice(-14).join("")}` : letters.join("");
  return escaped(short);
}

function widthOf(text) {
  ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

// The lines of a label. It breaks after a space or a sign if it can, and loses its middle if it is very long.
function wrapped(label, width) {
  const words = String(label).match(/[^\s_:/-]+[\s_:/-]*|[\s_:/-]+/gu) ?? [];
  const lines = [""];
  for (const piece of words.flatMap((word) => (widthOf(word) > width ? [...word] : word))) {
    if (lines.at(-1) && widthOf(lines.at(-1) + piece) > width) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines.length > MOST_LINES ? lines.toSpliced(MOST_LINES / 2, lines.length - MOST_LINES + 1, "…") : lines;
}

// An axis with a row for each label, which may take almost half of the chart's width.
// Labels are placed by number, so that two which are shortened alike stay two.
function labelRows(labels, width, leastHeight) {
  const lines = labels.map((label) => wrapped(label, 0.45 * width));
  const ticktext = lines.map((own) => own.map((line) => escaped(line.trim())).join("<br>"));
  const row = Math.max(leastHeight, ...lines.map(({ length }) => 8 + LINE_HEIGHT * length));
  return { yaxis: { ...LABELS, tickvals: [...labels.keys()], ticktext, range: [labels.length - 0.5, -0.5] }, height: 50 + labels.length * row };
}

function escaped(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("%{", "%\u200b{");
}

// A model keeps its colour from chart to chart, unless two in one chart would then share one.
function coloured({ kind, series }) {
  for (const { name } of ["line", "shares"].includes(kind) ? [] : series) {
    if (!modelColours.has(name)) modelColours.set(name, PALETTE[modelColours.size % PALETTE.length]);
  }
  const isOwn = new Set(series.map(({ name }) => modelColours.get(name)).filter(Boolean)).size === series.length;
  return series.map((one, n) => ({ ...one, colour: isOwn ? modelColours.get(one.name) : PALETTE[n % PALETTE.length] }));
}

function chartOf(holder, width) {
  const chart = JSON.parse(holder.dataset.chart);
  return { ...chart, ...KINDS[chart.kind]({ ...chart, series: coloured(chart), width }) };
}

const LABELS = { tickmode: "array", showgrid: false, zeroline: false, ticks: "", ticklabelstandoff: 6 };

// No figure is shown as zero unless it is.
const hoverFormat = (values) => (values.some((value) => value && Math.abs(value) < 0.005) ? ".3~r" : ".2f");

const KINDS = {
  radar({ labels, series, width }) {
    const side = 14 + Math.max(...labels.map(widthOf));
    if (width - 2 * side < SMALLEST_RADAR) return KINDS.dots({ labels, series, width });
    return {
      data: series.map(({ name, colour, value }) => ({
        type: "scatterpolar", mode: "lines+markers", name: plain(name), line: { color: colour, width: 2 }, marker: { size: 5 },
        r: [...value, value[0]], theta: [...labels, labels[0]].map(plain), hovertemplate: `%{theta}: %{r:${hoverFormat(value)}}`,
      })),
      layout: {
        margin: { l: side, r: side, t: 26, b: 26 },
        polar: {
          bgcolor: "transparent",
          radialaxis: { showline: false, rangemode: "tozero", ticks: "", nticks: 5, tickangle: 0, tickfont: { size: 10 } },
          angularaxis: { type: "category", direction: "clockwise", ticks: "" },
        },
      },
      height: 330,
    };
  },

  dots({ labels, series, width }) {
    const { yaxis, height } = labelRows(labels, width, 18 + 11 * series.length);
    return {
      data: series.map(({ name, colour, value, low, high }, index) => ({
        type: "scatter", mode: "markers", name: plain(name), marker: { color: colour, size: 9 }, hovertemplate: `%{x:${hoverFormat(value)}}`,
        x: value, y: value.map((_, n) => n + ((index + 0.5) / series.length - 0.5) * 0.66),
        error_x: intervals({ colour, value, low, high }),
      })),
      layout: { yaxis, xaxis: { zeroline: false } },
      height: Math.max(300, height),
    };
  },

  bars: ({ labels, series }) => ({
    data: series.map(({ name, colour, value, addresses }) => ({
      type: "bar", customdata: addresses, name: plain(name), marker: { color: colour }, x: labels, y: value, hovertemplate: "%{x}: %{y} cases",
    })),
    layout: { xaxis: { type: "category", showgrid: false, autotickangles: [0, -45, -90] }, yaxis: { title: { text: "cases" }, zeroline: false }, bargap: 0.25 },
    height: 300,
  }),

  shares({ labels, series, ordered, width }) {
    const { yaxis, height } = labelRows(labels, width, 36);
    return {
      data: series.map(({ name, value, addresses }, index) => ({
        type: "bar", customdata: addresses, orientation: "h", name: plain(name), x: value, y: value.map((_, n) => n), hovertemplate: "%{x:.1f}%",
        marker: { color: (ordered ? VERDICT_COLOURS : PALETTE)[index % PALETTE.length] },
      })),
      layout: { barmode: "stack", bargap: 0.4, xaxis: { range: [0, 100], ticksuffix: "%", zeroline: false }, yaxis },
      height,
    };
  },

  line: ({ unit, series }) => ({
    data: series.map((one) => ({
      type: "scatter", mode: "lines+markers", name: plain(one.name), x: one.steps, y: one.value, hovertemplate: `${unit} %{x}: %{y:${hoverFormat(one.value)}}`,
      line: { color: one.colour, width: 2 }, marker: { size: 8 }, error_y: intervals(one),
    })),
    layout: { xaxis: { title: { text: unit }, zeroline: false, ...stepTicks(series) }, yaxis: { zeroline: false } },
    height: 300,
  }),

  // A line joins two runs only if one was tested against the other.
  history: ({ labels, subjects, series }) => ({
    data: series.flatMap((one) => {
      const before = (n) => one.joined[n] && n > 0;
      const stretches = (values) => values.flatMap((value, n) => (before(n) ? [values[n - 1], value, null] : []));
      const style = (usual, key) => one.marks.map((mark) => MARKS[mark]?.[key] ?? usual);
      return [
        { type: "scatter", mode: "lines", x: stretches(one.place), y: stretches(one.value), line: { color: one.colour, width: 2 }, hoverinfo: "skip", meta: "unnamed" },
        {
          type: "scatter", mode: "markers", name: plain(one.name), x: one.place, y: one.value, customdata: one.addresses, line: { color: one.colour },
          marker: { color: style(one.colour, "colour"), symbol: style("circle", "symbol"), size: style(labels.length > 60 ? 4 : 8, "size"), opacity: 1, line: { width: 0 } },
          error_y: { ...intervals(one), thickness: labels.length > 60 ? 1 : 2 },
          text: one.place.map((place, n) => [`${plain(labels[place])} ${escaped(subjects[place].slice(0, 50))}`, one.marks[n] && `really ${one.marks[n]}`].filter(Boolean).join("<br>")),
          hovertemplate: `%{text}<br>%{y:${hoverFormat(one.value)}}<extra></extra>`,
        },
      ];
    }),
    layout: { xaxis: timeTicks(labels, series), yaxis: { zeroline: false } },
    height: 260,
  }),
};

// Of many runs, the marked ones are named first, and then as many others as there is room for.
function timeTicks(labels, series) {
  const marked = series.flatMap((one) => one.place.filter((_, n) => one.marks[n]));
  const tickvals = [];
  for (const place of [...marked, labels.length - 1, ...labels.keys()]) {
    if (tickvals.every((other) => Math.abs(other - place) >= labels.length / MOST_TICKS)) tickvals.push(place);
  }
  tickvals.sort((a, b) => a - b);
  const margin = Math.max(0.5, labels.length / 50);
  return { ...LABELS, tickvals, autotickangles: [0, -45, -90], ticklabeloverflow: "allow", ticktext: tickvals.map((place) => plain(labels[place])), range: [-margin, labels.length - 1 + margin] };
}

function intervals({ colour, value, low, high }) {
  return {
    type: "data", symmetric: false, width: 0, thickness: 2, color: `${colour}88`,
    array: high.map((end, n) => (end ?? value[n]) - value[n]), arrayminus: low.map((end, n) => value[n] - (end ?? value[n])),
  };
}

function stepTicks(series) {
  const steps = [...new Set(series.flatMap((one) => one.steps))];
  return steps.length <= 6 ? { tickmode: "array", tickvals: steps } : {};
}

// Plotly's own legend runs into the chart once long names wrap.
function legendKey(name, trace) {
  const swatch = element("i");
  swatch.style.background = trace.line?.color ?? trace.marker.color;
  return element("span", "", swatch, name);
}

function sizeChart(holder, width = holder.clientWidth) {
  const chart = chartOf(holder, width);
  const { kind, series, data, height } = chart;
  holder.style.height = `${height}px`;
  const named = data.filter((trace) => trace.meta !== "unnamed");
  const isNamed = named.length > 1 || kind === "line";
  holder.nextElementSibling.replaceChildren(...(isNamed ? named.map((trace, n) => legendKey(series[n].name, trace)) : []));
  return chart;
}

// The colours of its text and grid come from report.css, so they follow the theme and the printer.
function drawChart(holder, width = holder.clientWidth) {
  const { data, layout, height } = sizeChart(holder, width);
  const axis = { automargin: true, fixedrange: true, exponentformat: "none" };
  return Plotly.react(holder, data, {
    paper_bgcolor: "transparent", plot_bgcolor: "transparent", margin: { l: 8, r: 14, t: 8, b: 8 }, dragmode: false,
    font: { family: getComputedStyle(document.body).fontFamily, size: 12 },
    showlegend: false, hoverlabel: { namelength: -1 }, height, width,
    ...layout, xaxis: { ...axis, ...layout.xaxis }, yaxis: { ...axis, ...layout.yaxis },
  }, { displayModeBar: false });
}
