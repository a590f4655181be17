// The tables of the comparison page, and the interval plot of a pair's estimates by group.

function createSvgElement(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Returns an SVG with each group's estimate and confidence interval, on an axis from −1 to 1.
function createIntervalPlot(pair, width, rowHeight, plottedGroups = groups) {
  const toPixels = (value) => ((value + 1) / 2) * width;
  const height = rowHeight * plottedGroups.length;
  const createGridLine = (value, stroke) =>
    createSvgElement("line", { x1: toPixels(value), x2: toPixels(value), y1: 0, y2: height, stroke });
  const marks = plottedGroups.flatMap((group, k) => {
    const [[value, lower, upper], y] = [getEstimate(pair, group), rowHeight * (k + 0.5)];
    if (value === null) return [];
    return [
      createSvgElement("line", {
        x1: toPixels(lower),
        x2: toPixels(upper),
        y1: y,
        y2: y,
        stroke: group.colour,
        "stroke-width": 2,
      }),
      createSvgElement("circle", { cx: toPixels(value), cy: y, r: 3.2, fill: group.colour }),
    ];
  });
  const gridLines = [
    ...[-1, -0.5, 0.5, 1].map((value) => createGridLine(value, "#dde2e7")),
    createGridLine(0, "#56606b"),
  ];
  return createSvgElement(
    "svg",
    { class: "interval-plot", width, height, "aria-hidden": true },
    ...gridLines,
    ...marks,
  );
}

const createSwatch = (colour) => createElement("span", { className: "swatch", style: `background: ${colour}` });

const formatEstimate = createFixedFormatter(2);

// Each group's name has a line of its own, so that a long name cannot push its numbers out of the panel.
function createEstimateList(pair) {
  return groups.map((group) => {
    const [value, lower, upper] = getEstimate(pair, group);
    const interval = formatInterval(lower, upper, formatEstimate);
    const numbers = value === null ? "no estimate" : formatEstimate(value) + (interval && ` (${interval})`);
    const edge = pair.row[`${group.column}_edge`]; // Older results lack this column.
    const edgeText =
      edge === undefined ? "" : `Its own network: ${edge === null ? "no edge" : `an edge of ${formatEstimate(edge)}`}`;
    const isReference = groups.length === 2 && group === groups[0];
    return createElement(
      "div",
      { className: "group-estimate" },
      createElement("b", {}, group.name + (isReference ? " (reference)" : "")),
      createIntervalPlot(pair, 130, 20, [group]),
      createElement("span", { className: "estimate" }, numbers),
      createElement("span", { className: "caption" }, edgeText),
    );
  });
}

const formatOutcome = (item) =>
  formatChange(item) || (item.row.untested_reason ? `not compared: ${item.row.untested_reason}` : "");
const changeColumn = { title: "Change", kind: "name", value: formatOutcome };
const qColumn = { title: "q", value: ({ row }) => row.q_value, format: formatProbability, ascendingFirst: true };
const createColumn = (title, name, options) => ({ title, value: ({ row }) => row[name], ...options });
// The options with which Save CSV writes the columns of the saved table `name`.
const getExportOptions = (name) => ({ toRecord: ({ row }) => row, columnNames: data.tables[name].columnNames });

function createPairTable(navigateToNode) {
  const formatPairName = ({ source, target }) => `${source.shortLabel} – ${target.shortLabel}`;
  return createTable(getElement("pairs"), {
    name: "pairs",
    ...getExportOptions("pairs"),
    columns: [
      {
        title: "Pair",
        kind: "name",
        value: formatPairName,
        format: (text, pair) => createLink(text, () => navigateToNode(pair.source, pair)),
      },
      changeColumn,
      ...groups.map((group) => ({
        title: group.name,
        value: (pair) => getEstimate(pair, group)[0],
        format: formatEstimate,
      })),
      {
        title: "Difference",
        value: ({ row }) => row.difference,
        format: formatEstimate,
        description: `${data.direction.difference}. The partial correlations stand under the groups' names.`,
      },
      {
        title: "Side by side",
        kind: "graphic",
        value: ({ row }) => row.difference,
        format: (_, pair) => createIntervalPlot(pair, 240, 9),
        description: "each group's 95% interval, between −1 and 1. Pairs picked for differing overstate it somewhat.",
      },
      { ...qColumn, description: "the smallest false discovery rate at which the pair differs." },
    ],
  });
}

function createPartnerTable(state) {
  const getPartnerLabel = ({ source, target }) => (source === state.selected ? target : source).shortLabel;
  const createPairLink = (text, pair) => createLink(text, () => state.set({ pair }));
  return createTable(getElement("partners"), {
    name: "partners",
    ...getExportOptions("pairs"),
    pageSize: 10,
    columns: [
      { title: "Partner", kind: "name", value: getPartnerLabel, format: createPairLink },
      {
        title: "Groups",
        kind: "interval-plot",
        value: ({ row }) => row.difference,
        format: (_, pair) => createIntervalPlot(pair, 90, 9),
      },
      changeColumn,
      qColumn,
    ],
  });
}

function createNodeTable(state, navigateToNode) {
  const suffix = groups.length === 2 ? ` in ${groups[1].label}` : "";
  return createTable(getElement("nodes"), {
    name: "variables",
    ...getExportOptions("nodes"),
    isDimmed: (node) => !isRewired(node),
    columns: [
      {
        title: "Name",
        kind: "name",
        value: (node) => node.shortLabel,
        format: (text, node) => createLink(text, () => navigateToNode(node)),
      },
      createColumn("Changed pairs", "n_changed"),
      ...[...changeColours.keys()].map((change) =>
        createColumn(change[0].toUpperCase() + change.slice(1) + suffix, change),
      ),
      ...groups.map((group) => createColumn(`Edges in ${group.label}`, `${group.column}_degree`)),
      {
        ...createColumn("Score", "score"),
        format: createFixedFormatter(1),
        description: "how far its edges differ in sum, in standard deviations above chance.",
      },
      { ...qColumn, description: "for none of its links differing. Rows above the false discovery rate are grey." },
      createColumn("Not compared", "untested_reason", {
        kind: "name",
        isVisible: () => state.variables !== "rewired" && nodes.some(({ row }) => row.untested_reason),
      }),
    ],
  });
}

function createModuleTable(showMembers) {
  const createMemberLink = (number) => createLink(`Module ${number}`, () => showMembers(number));
  return createTable(getElement("modules"), {
    name: "modules",
    ...getExportOptions("modules"),
    isDimmed: ({ row }) => !row.change,
    columns: [
      createColumn("Module", "number", { kind: "name", format: createMemberLink }),
      createColumn("Size", "size"),
      createColumn("Central members", "central", { kind: "text" }),
      createColumn("Gene set", "title", { kind: "name", isVisible: () => modules.some(({ row }) => row.title) }),
      { ...changeColumn, description: `relative to ${data.direction.reference}.` },
      ...groups.map((group) =>
        createColumn(`Strength in ${group.label}`, `${group.column}_strength`, { format: formatEstimate }),
      ),
      createColumn("Changed pairs", "n_changed"),
      { ...qColumn, description: "for no link within the module differing. Rows above the false discovery rate are grey." },
    ],
  });
}

function createGeneSetTable() {
  return createTable(getElement("gene-sets"), {
    name: "gene sets",
    ...getExportOptions("enrichment"),
    columns: [
      createColumn("Variables", "of", { kind: "name" }),
      createColumn("Gene set", "gene_set", { kind: "name" }),
      createColumn("Overlap", "overlap"),
      createColumn("Fold", "fold", { format: createFixedFormatter(1) }),
      qColumn,
      createColumn("Members", "members", { kind: "text" }),
    ],
  });
}
