// Draws a panel, and holds the parts that its plots are made of.

const BLUE = "#2f6db5",
  GREY = "#c9cfd8";
const PALETTE = [BLUE, "#e69f00", "#1b9e77", "#cc79a7", "#56b4e9", "#d55e00", "#7b61b8", "#8a939f"];
const MORE_COLORS = ["#a6761d", "#0b4f6c", "#b5c933", "#a3261c", "#f2a8c4", "#5c2d50"];
// There a swipe over a plot must scroll the page.
const HANDHELD = matchMedia("(pointer: coarse), (max-width: 600px)");

const axis = (text, more = {}) => ({
  title: { text, standoff: 8 },
  automargin: true,
  gridcolor: "#edf0f4",
  zeroline: false,
  rangemode: "tozero",
  exponentformat: "SI",
  fixedrange: HANDHELD.matches,
  ...more,
});
const LOG = { type: "log", dtick: 1 };
const curve = (points, more) => ({
  x: points.map(([x]) => x),
  y: points.map(([, y]) => y),
  mode: "lines",
  ...more,
});

// Dashed lines, each with its label above the plot.
const uprights = (marks, { log = false } = {}) => ({
  shapes: marks.map(({ x, color }) => ({
    type: "line",
    x0: x,
    x1: x,
    yref: "paper",
    y0: 0,
    y1: 1,
    line: { color, width: 1.5, dash: "dash" },
  })),
  annotations: marks.map(({ x, text, color }) => ({
    x: log ? Math.log10(x) : x,
    yref: "paper",
    y: 1,
    yanchor: "bottom",
    text,
    showarrow: false,
    font: { color },
  })),
});

function colored(tag, background) {
  const made = element(tag, "");
  made.style.background = background;
  return made;
}

// A cell is text, or a bar: {share, color}.
function figureTable(titles, rows) {
  const cell = (content) => {
    if (typeof content === "string") return element("td", "", content);
    const bar = colored("div", content.color);
    bar.style.width = percent(content.share);
    return element("td", "bar", bar);
  };
  const head = element("tr", "", ...titles.map((title) => element("th", "", title)));
  const body = rows.map((cells) => element("tr", "", ...cells.map(cell)));
  return element("div", "figures", element("table", "", element("thead", "", head), element("tbody", "", ...body)));
}

// Fills `parent` with the panels that have something to show of `subject`.
function drawPanels(parent, panels, subject) {
  for (const plot of parent.querySelectorAll(".plot")) Plotly.purge(plot);
  const shown = panels.map((panel) => ({ ...panel, view: panel.make(subject) })).filter(({ view }) => view);
  // They share the width, so all must be in place before one is drawn.
  parent.replaceChildren(...shown.map(makeSection));
  for (const { id, title, view } of shown) if (view.traces) drawPlot(find(`#${id} .plot`), title, view);
}

function makeSection({ id, title, view: { caption, legend = [], table } }) {
  // Outside the plot a legend can wrap, and covers nothing.
  const keys = legend.map(([name, color]) => element("span", "", colored("i", color), name));
  const parts = [element("h3", "", title), element("p", "", caption), element("div", "legend", ...keys)];
  const body = table ? figureTable(table.titles, table.rows) : element("div", "plot");
  return Object.assign(element("section", "", ...parts, body), { id });
}

// The page's title and legend are outside the plot, so a saved picture gets its own.
function savePlot({ data, layout, clientWidth }, title, legend) {
  const keys = legend.map(([name, color]) => ({
    name: plain(name),
    x: [null],
    y: [null],
    mode: "markers",
    marker: { color, symbol: "square", size: 10 },
  }));
  const figure = {
    data: [...data.map((trace) => ({ ...trace, showlegend: false })), ...keys],
    layout: { ...layout, title: { text: title }, showlegend: true, margin: { ...layout.margin, t: 60 } },
  };
  const [width, height] = [clientWidth + 200, Math.max(layout.height + 40, 100 + 20 * legend.length)];
  return Plotly.downloadImage(figure, { format: "png", filename: title, width, height, scale: 2 });
}

async function drawPlot(target, title, { traces, layout: own, legend = [], onClick }) {
  const save = { name: "save", title: "Save as PNG", icon: Plotly.Icons.camera };
  save.click = () => savePlot(target, title, legend);
  const layout = {
    height: 280,
    margin: { l: 10, r: 24, t: 26, b: 10 },
    showlegend: false,
    dragmode: HANDHELD.matches ? false : "zoom",
    font: { family: "system-ui, sans-serif", size: 12, color: "#1d2530" },
    ...own,
  };
  target.style.height = `${layout.height}px`;
  await Plotly.newPlot(target, traces, layout, {
    responsive: true,
    displaylogo: false,
    displayModeBar: HANDHELD.matches ? false : "hover",
    modeBarButtons: [[save, "resetScale2d"]],
  });
  if (onClick) target.on("plotly_click", ({ points }) => onClick(points[0]));
}
