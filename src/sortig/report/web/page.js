// Makes the table sort, filter and choose the dataset whose panels are shown.

function sortBy(header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const cell = ({ body }) => body.rows[0].cells[header.cellIndex];
  const isText = datasets.every((dataset) => !("value" in cell(dataset).dataset));
  const number = (dataset) => Number(cell(dataset).dataset.value ?? 0);
  const isBlank = (dataset) => !cell(dataset).textContent;
  const compare = (a, b) =>
    isText ? cell(a).textContent.localeCompare(cell(b).textContent, "en", { numeric: true }) : number(a) - number(b);
  const sorted = datasets.toSorted((a, b) => isBlank(a) - isBlank(b) || sign * compare(a, b));
  find("#table table").append(...sorted.map(({ body }) => body));
}

function filterBy(text) {
  for (const { body, label, summary } of datasets) {
    const words = `${label} ${summary.status} ${summary.error} ${summary.warnings && `warnings ${summary.warnings}`}`;
    body.hidden = !words.toLowerCase().includes(text.toLowerCase());
  }
}

// Its row again, wrapped: few screens are as wide as the table.
function figuresOf({ body }) {
  const titles = find("#table thead tr").cells;
  const cells = [...body.rows[0].cells].slice(2).filter((cell) => cell.textContent);
  return cells.map(({ cellIndex, textContent }) =>
    element("div", "", element("dt", "", titles[cellIndex].textContent), element("dd", "", textContent)),
  );
}

function choose(dataset) {
  for (const { body } of datasets) body.classList.toggle("chosen", body === dataset.body);
  find("#dataset").selectedIndex = datasets.indexOf(dataset);
  find("#kind").textContent = dataset.is_study ? "Study" : "Dataset";
  const { devices, seconds: ran, summary } = dataset;
  const where = `Ran on ${devices.join(", ") || "the CPU"}.`;
  find("#about").textContent = summary.error || (ran ? where : "Nothing has run.");
  find("#warnings").textContent = summary.warnings ? `Warning: ${summary.warnings}` : "";
  find("#figures").replaceChildren(...figuresOf(dataset));
  drawPanels(find("#panels"), DATASET_PANELS, dataset);
}

function reveal(dataset) {
  choose(dataset);
  const isCalm = matchMedia("(prefers-reduced-motion)").matches;
  find("#details").scrollIntoView({ behavior: isCalm ? "instant" : "smooth" });
}

function drawAll() {
  filterBy(find("#filter").value);
  drawPanels(find("#overview"), RUN_PANELS);
  if (datasets.length) choose(datasets[find("#dataset").selectedIndex]);
}

document.body.classList.add("js");
for (const header of document.querySelectorAll("#table thead th")) {
  header.replaceChildren(element("button", "", header.textContent));
  header.onclick = () => sortBy(header);
}
for (const body of find("#table table").tBodies) {
  const dataset = Object.assign(datasets[body.dataset.dataset], { body });
  // A drag that selects a reason's text is no click.
  body.onclick = () => getSelection().isCollapsed && reveal(dataset);
}
find("#filter").oninput = ({ target }) => filterBy(target.value);
find("#dataset").append(...datasets.map(({ label }) => element("option", "", label)));
find("#dataset").onchange = ({ target }) => choose(datasets[target.selectedIndex]);
find("#details").hidden = !datasets.length;
find("#dataset").selectedIndex = Math.max(datasets.findIndex(({ summary }) => summary.status === "ok"), 0);
// By `pageshow`, Back has restored both controls, with no event of theirs.
window.onpageshow = HANDHELD.onchange = drawAll;
