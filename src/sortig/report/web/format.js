// The data, and how its figures are written. The page's scripts share one scope.

const { datasets } = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);

const sum = (values) => values.reduce((a, b) => a + b, 0);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const rounded = (value) => Number(value.toPrecision(3)).toLocaleString("en");
const exact = (value) => value.toLocaleString("en");
const percent = (value) => `${(100 * value).toFixed(1)}%`;
const megabytes = (value) => (value < 1024 ? `${rounded(value)} MiB` : `${rounded(value / 1024)} GiB`);
const seconds = (value) => `${value < 100 ? value.toFixed(1) : exact(Math.round(value))} s`;
// Plotly reads some tags in labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function short(value, unit = "") {
  const power = Math.min(Math.floor(Math.log10(Number(value.toPrecision(3)) || 1) / 3), 4);
  return `${rounded(value / 1000 ** power)} ${["", "k", "M", "G", "T"][power]}${unit}`.trim();
}

// Text among the children stays text.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

for (const dataset of datasets) {
  dataset.name = dataset.summary.dataset;
  dataset.label = dataset.is_study ? `${dataset.name} (study)` : dataset.name;
  dataset.seconds = sum(Object.values(dataset.rules));
}
