// The network's data model and its filters. This file does not access the DOM.

// In order of hub rank. A node's `row` is its row of nodes.csv, and an edge's has the numeric columns of edges.csv.
const nodeRows = decodeTable(data.nodeTable);
const nodes = decodeTable(data.nodes).map((node, index) =>
  Object.assign(node, { index, name: nodeRows[index].name, row: nodeRows[index], edges: [] }),
);
// Variables with no embedded edge have no position, but the search finds them.
const searchOnlyNodes = decodeTable(data.searchOnlyNodes).map((row) => ({
  ...row,
  shortLabel: row.label,
  row,
  edges: [],
}));
const allNodes = [...nodes, ...searchOnlyNodes];

const edgeRows = decodeTable(data.edges); // Strongest first.
const maxStrength = findMaximum(edgeRows.map((row) => Math.abs(row.partial_correlation)));
const edges = edgeRows.map((row) => {
  const edge = {
    row,
    source: nodes[row.i],
    target: nodes[row.j],
    strength: Math.abs(row.partial_correlation) / maxStrength,
    colour: row.partial_correlation > 0 ? data.colours.positive : data.colours.negative,
  };
  edge.source.edges.push(edge);
  edge.target.edges.push(edge);
  return edge;
});

const modules = decodeTable(data.modules);
const geneSets = decodeTable(data.geneSets);
const colourMappings = data.colourMappings.map((mapping) => ({ ...mapping, legend: decodeTable(mapping.legend) }));

const hasPosition = (node) => node.index !== undefined;
const getOtherEndpoint = (edge, node) => (edge.source === node ? edge.target : edge.source);
const findModule = (level, number) => modules.find((module) => module.level === level && module.number === number);
const formatModuleName = ({ level, number }) => `${level === "module" ? "Module" : "Submodule"} ${number}`;
const getSubmodules = (module) =>
  modules.filter((other) => module.level === "module" && other.level === "submodule" && other.parent === module.number);
const isInModule = (node, module) => !module || node[module.level] === module.number;
const getGeneSets = (kind, name) => geneSets.filter((set) => set.kind === kind && set.of === String(name));

const FILTER_KEYS = ["minStrength", "maxQValue", "module"];
const isFiltered = ({ minStrength, maxQValue, module }) => minStrength > 0 || maxQValue < 1 || module !== null;

function passesFilters({ row, source, target }, { minStrength, maxQValue, module }) {
  const isInternal = isInModule(source, module) && isInModule(target, module);
  return (
    isInternal &&
    Math.abs(row.partial_correlation) >= minStrength &&
    (maxQValue === 1 || (row.q_value ?? 1) <= maxQValue)
  );
}

// Returns the edges that pass the filters and their endpoints, and sets each node's `weight` to its degree among them.
function applyFilters(state) {
  const filteredEdges = edges.filter((edge) => passesFilters(edge, state));
  for (const node of nodes) node.weight = 0;
  for (const { source, target } of filteredEdges) [source.weight++, target.weight++];
  const connectedNodes = nodes.filter((node) => node.weight);
  if (isFiltered(state)) connectedNodes.sort((a, b) => b.weight - a.weight);
  return { edges: filteredEdges, nodes: connectedNodes };
}

// Above the limit, the selected node's edges take priority, then the significant ones, then the strongest.
function selectDrawnEdges(filteredEdges, selected) {
  if (filteredEdges.length <= data.limits.maxDrawnEdges) return filteredEdges;
  const [incident, significant, rest] = [[], [], []];
  for (const edge of filteredEdges) {
    if (edge.source === selected || edge.target === selected) incident.push(edge);
    else ((edge.row.q_value ?? 1) <= data.defaultFdr ? significant : rest).push(edge);
  }
  return [incident, significant, rest].flat().slice(0, data.limits.maxDrawnEdges);
}

// Returns the scene for renderer.js. `openModule` receives the module whose legend entry is clicked.
function buildScene(state, view, openModule) {
  const drawnEdges = selectDrawnEdges(view.edges, state.selected);
  const selected = state.selected && hasPosition(state.selected) ? state.selected : null;
  const members = nodes.filter((node) => isInModule(node, state.module));
  const visibleNodes = new Set(
    members.length <= data.limits.maxFullyLabelledNodes ? members : selected ? [selected] : [],
  );
  for (const { source, target } of drawnEdges) visibleNodes.add(source).add(target);
  const drawnNodes = [...view.nodes, ...members.filter((node) => !node.weight)].filter((node) =>
    visibleNodes.has(node),
  );

  const { column, title, legend, codes } = getColourMapping(state);
  for (const node of drawnNodes) node.colour = legend[codes[node.index]].colour;
  const usedCodes = new Set(drawnNodes.map((node) => codes[node.index]));
  const entries = legend
    .filter((_, code) => usedCodes.has(code))
    .map((entry) => ({ ...entry, onclick: entry.number && (() => openModule(findModule(column, entry.number))) }));
  const signs = ["positive", "negative"].map((text) => ({ text, colour: data.colours[text], isLine: true }));
  return {
    nodes: drawnNodes,
    edges: drawnEdges,
    selected,
    labelAll: drawnNodes.length <= data.limits.maxFullyLabelledNodes,
    legend: [
      { title: "Edges", entries: signs },
      { title, entries },
    ],
    caption: formatCaption(state, view, drawnEdges, drawnNodes),
  };
}

// A single module would have one colour, so it is coloured by submodule.
function getColourMapping({ colour, module }) {
  const selectedMapping = colourMappings[colour];
  const submoduleMapping =
    module && selectedMapping.column === "module" && colourMappings.find(({ column }) => column === "submodule");
  return submoduleMapping || selectedMapping;
}

function formatCaption({ minStrength, maxQValue, module, selected }, view, drawnEdges, drawnNodes) {
  const conditions = [
    module && `within ${formatModuleName(module).toLowerCase()}`,
    minStrength > 0 && `with strength ≥ ${minStrength}`,
    maxQValue < 1 && `with q ≤ ${maxQValue}`,
  ].filter(Boolean);
  const order =
    "q_value" in data.edges ? `those with q ≤ ${data.defaultFdr} first, then the strongest` : "the strongest";
  const hiddenCount = (module ? module.size : data.nVariables) - drawnNodes.length;
  const conditionText = conditions.length ? `: those ${conditions.join(" and ")}` : "";
  const isTruncated = drawnEdges.length < view.edges.length;
  const sentences = [
    `${isTruncated ? "The tables list" : "Showing"} ${formatInteger(view.edges.length)} of ${formatCount(data.nEdges, "edge")}${conditionText}.`,
    edges.length < data.nEdges &&
      `This page holds only ${formatInteger(edges.length)} (${order}); edges.csv has them all.`,
    isTruncated && `The picture has room for ${formatInteger(drawnEdges.length)} of them (${order}).`,
    hiddenCount > 0 && `Not drawn: ${formatCount(hiddenCount, "variable")} with no edge in the picture.`,
    drawnNodes.includes(selected) && `The bold ring marks ${selected.shortLabel}.`,
    "Width is strength, the size of the partial correlation. Larger nodes have more of these edges.",
    !module && "Edges between modules are fainter.",
  ];
  return sentences.filter(Boolean).join(" ");
}
