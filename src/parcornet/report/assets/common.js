// DOM construction, number formatting and decoding of the embedded data.

const getElement = (id) => document.getElementById(id);

// Strings are appended as text nodes, so that user text is never parsed as markup.
function createElement(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const createLink = (text, onclick, title = "") => createElement("button", { className: "link", onclick, title }, text);

const formatInteger = new Intl.NumberFormat("en").format;
const formatCount = (number, noun) => `${formatInteger(number)} ${noun}${number === 1 ? "" : "s"}`;
const createFixedFormatter = (digits) => (value) => value.toFixed(digits).replace("-", "−");
const formatPercent = (fraction) => `${(100 * fraction).toFixed(fraction < 0.1 ? 1 : 0)}%`;
const formatInterval = (low, high, format) =>
  low === null || high === null ? "" : `${format(low)} to ${format(high)}`;
function formatProbability(value) {
  if (value === null) return "not tested";
  return value >= 0.001 ? value.toPrecision(2) : value < 1e-99 ? "<1e-99" : value.toExponential(0);
}

const findMaximum = (values, initial = -Infinity) =>
  values.reduce((maximum, value) => Math.max(maximum, value), initial);

// Returns the rows of a table from `encode_table` in render.py. A missing value is null.
function decodeTable(columns) {
  const rows = [];
  for (const [name, column] of Object.entries(columns)) {
    const values = typeof column === "string" ? decodeFloats(column) : column;
    values.forEach((value, k) => ((rows[k] ??= {})[name] = Number.isNaN(value) ? null : value));
  }
  return rows;
}

function decodeFloats(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let k = 0; k < text.length; k++) bytes[k] = text.charCodeAt(k);
  return new Float64Array(bytes.buffer);
}
