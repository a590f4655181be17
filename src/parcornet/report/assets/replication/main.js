// The tables and charts of a replication.

const edges = decodeTable(data.edges);
const modules = decodeTable(data.modules);
const isReplicated = (row) => row.q_value !== null && row.q_value <= data.fdr;
const formatEstimate = createFixedFormatter(2);
const defineColumn = (key, title, format, options = {}) => ({ title, value: (row) => row[key], format, ...options });
const defineNameColumn = (key, title) => ({ title, kind: "name", value: (row) => row[`${key}_label`] ?? row[key] });
const qColumn = defineColumn("q_value", "q-value", formatProbability, { ascendingFirst: true });

function showTable(name, rows, columns, isDimmed = (row) => !isReplicated(row)) {
  if (getElement(name)) createTable(getElement(name), { name, columns, isDimmed, toRecord: (row) => row }).show(rows);
}

function createPointSeries(rows, x, y, pointRadius) {
  return [false, true].map((status) =>
    createSeries(
      status ? data.colours.replicated : data.colours.unreplicated,
      rows.filter((row) => row[y] !== null && isReplicated(row) === status).map((row) => ({ x: row[x], y: row[y] })),
      { showLine: false, pointRadius, borderWidth: 0 },
    ),
  );
}

const maxEstimate = findMaximum(edges.map((edge) => edge.partial_correlation));
const minEstimate = -findMaximum(edges.map((edge) => -edge.partial_correlation));
const diagonal = [minEstimate, maxEstimate].map((x) => ({ x, y: x }));
drawChart(
  "edge-chart",
  [
    createSeries("#56606b", diagonal, { pointRadius: 0, borderWidth: 1 }),
    ...createPointSeries(edges, "partial_correlation", "replication_partial_correlation", edges.length > 500 ? 1.2 : 3),
  ],
  createAxis("Partial correlation in the network"),
  createAxis("In the second table"),
);
drawChart(
  "module-chart",
  createPointSeries(modules, "size", "z_score", 3.5),
  createAxis("Variables", "logarithmic"),
  createAxis("z-score", "linear", { beginAtZero: true }),
);

showTable("modules", modules, [
  defineColumn("number", "Module", String, { kind: "name" }),
  defineColumn("size", "Variables", formatInteger),
  defineColumn("n_tested", "Tested", formatInteger),
  defineColumn("z_score", "z-score", createFixedFormatter(1), {
    description: "how far its members' mean squared correlation lies above that of random sets of its size.",
  }),
  qColumn,
  defineColumn("n_replicated_edges", "Edges replicated", (count, row) => `${count} of ${row.n_tested_edges}`),
  defineColumn("central", "Central members", String, { kind: "text" }),
  defineColumn("title", "Best gene set", String, { kind: "text", isVisible: () => modules.some(({ title }) => title) }),
]);
showTable("edges", edges, [
  defineNameColumn("source", "Variable"),
  defineNameColumn("target", "Variable"),
  defineColumn("partial_correlation", "In the network", formatEstimate),
  defineColumn("replication_partial_correlation", "In the second table", formatEstimate),
  defineColumn("replication_lower", "95% interval", (low, row) =>
    formatInterval(low, row.replication_upper, formatEstimate),
  ),
  { ...qColumn, description: "for having the same sign in the second table." },
]);
showTable(
  "hubs",
  decodeTable(data.hubs),
  [
    defineColumn("label", "Variable", String, { kind: "name" }),
    defineColumn("hub_rank", "Rank in the network", formatInteger, { ascendingFirst: true }),
    defineColumn("replication_hub_rank", "In the second table", formatInteger, { ascendingFirst: true }),
  ],
  () => false,
);
bindCopyButton();
