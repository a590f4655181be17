// The tables of the network page. `navigateToNode` receives a clicked node, and `openModule` a clicked module.

const createColumn = (name, title, format, options = {}) => ({
  name,
  title,
  format,
  value: (row) => row[name],
  ...options,
});
const createTextColumn = (name, title, options = {}) => createColumn(name, title, String, { kind: "text", ...options });

// Returns the columns that `table` has, adapted to read from a node's or an edge's `row`.
const selectColumns = (columns, table) =>
  columns.filter(({ name }) => name in table).map((column) => ({ ...column, value: ({ row }) => column.value(row) }));

const createNodeColumn = (title, getNode, navigateToNode) => ({
  title,
  kind: "name",
  value: (row) => getNode(row).label,
  format: (label, row) => createLink(getNode(row).shortLabel, () => navigateToNode(getNode(row)), label),
});

const CORRELATION_COLUMN = createColumn("partial_correlation", "Partial r", createFixedFormatter(3), {
  description: "the correlation that is left when all other variables are held fixed.",
});
const createQColumn = (noun) =>
  createColumn("q_value", "q", formatProbability, {
    ascendingFirst: true,
    description: `of all the ${noun} with this q-value or less, at most this share are expected to be false.`,
  });
const Q_COLUMN = createQColumn("edges");
const P_COLUMN = createColumn("p_value", "p", formatProbability, {
  ascendingFirst: true,
  description: "for this pair alone, with no allowance for the other pairs that were tested.",
});
const REFIT_COLUMN = createColumn("refit_partial_correlation", "Refitted", createFixedFormatter(3), {
  description: "the partial correlation without the penalty, which shrinks it.",
});
const INTERVAL_COLUMN = createColumn(
  "lower",
  "95% interval",
  (lower, { row }) => formatInterval(lower, row.upper, createFixedFormatter(2)),
  {
    description: "for the value without the penalty. It does not allow for the edge having been picked.",
  },
);
const FREQUENCY_COLUMN = createColumn("frequency", "Frequency", createFixedFormatter(2), {
  description: "the share of fits to random halves of the samples that found this edge.",
});

const formatRank = (row, suffix = "") => {
  const [rank, low, high] = ["hub_rank", "rank_low", "rank_high"].map((name) => formatInteger(row[name + suffix]));
  return `${rank} (${low}\u00a0to\u00a0${high})`;
};
const HUB_COLUMNS = [
  createColumn("hub_rank", "Hub rank", (_, { row }) => formatRank(row), {
    ascendingFirst: true,
    description: "by hub score, with the 90% interval for its rank in a new study of the same size.",
  }),
  createColumn("hub_rank_with_factors", "With factors", (_, { row }) => formatRank(row, "_with_factors"), {
    ascendingFirst: true,
    description: "the hub rank with the broad factors left in.",
  }),
  createColumn("hub_score", "Score", createFixedFormatter(2), {
    description: "its strength in a liberal elastic-net fit, without its strongest edge.",
  }),
  createColumn("strength", "Strength", createFixedFormatter(2), {
    description: "the sum of its absolute partial correlations.",
  }),
];
const MEASURE_COLUMNS = [
  createColumn("expected_influence", "Influence", createFixedFormatter(2), {
    description: "the sum of its partial correlations, with their signs.",
  }),
  createColumn("predictability", "Predict\u00adability", formatPercent, {
    description: "the share of its variance that its neighbours explain.",
  }),
  createColumn("bridge_strength", "Bridge", createFixedFormatter(2), {
    description: "the summed strength of its edges to other modules.",
  }),
];

const hasLabels = nodes.some((node) => node.label !== node.name);

function toEdgeRecord({ source, target, row: { i, j, ...values } }) {
  const labels = hasLabels ? { source_label: source.label, target_label: target.label } : {};
  return { source: source.name, target: target.name, ...values, ...labels };
}

function createHubTable(state, navigateToNode) {
  const filteredDegreeColumn = {
    title: "Shown",
    value: (node) => node.weight,
    format: formatInteger,
    isVisible: () => isFiltered(state),
    description: "its edges that pass the filters.",
  };
  const degreeColumn = createColumn("degree", "Degree", formatInteger, {
    description: "its edges in the whole network.",
  });
  const [nameColumn, prominentHubs] = [
    createNodeColumn("Name", (node) => node, navigateToNode),
    new Set(data.prominentHubs),
  ];
  const formatName = (label, node) =>
    createElement("span", {}, nameColumn.format(label, node), prominentHubs.has(node.name) ? "\u00a0*" : "");
  return createTable(getElement("hubs"), {
    name: "hubs",
    columns: [
      { ...nameColumn, format: formatName },
      filteredDegreeColumn,
      ...selectColumns([degreeColumn, ...HUB_COLUMNS], data.nodeTable),
      { title: "Module", value: (node) => node.module, ascendingFirst: true },
      ...selectColumns(MEASURE_COLUMNS, data.nodeTable),
    ],
    toRecord: (node) => ({ ...node.row, module: node.module, edges_shown: node.weight }),
  });
}

function createEdgeTable(navigateToNode) {
  const [first, second] = data.hasRegulators ? ["Regulator", "Target"] : ["Variable", "Partner"];
  const isRefitted = edges.every(({ row }) => row.partial_correlation === row.refit_partial_correlation);
  return createTable(getElement("edges"), {
    name: "edges-shown",
    columns: [
      createNodeColumn(first, (edge) => edge.source, navigateToNode),
      createNodeColumn(second, (edge) => edge.target, navigateToNode),
      ...selectColumns(
        [
          CORRELATION_COLUMN,
          P_COLUMN,
          Q_COLUMN,
          ...(isRefitted ? [] : [REFIT_COLUMN]),
          INTERVAL_COLUMN,
          FREQUENCY_COLUMN,
        ],
        data.edges,
      ),
    ],
    toRecord: toEdgeRecord,
  });
}

// Lists all edges of the selected node. Those that fail the filters are dimmed.
function createNeighbourTable(state, navigateToNode) {
  const withoutDescription = (column) => ({ ...column, description: "" }); // The edge table has the descriptions.
  return createTable(getElement("neighbours"), {
    name: "neighbours",
    columns: [
      createNodeColumn("Neighbour", (edge) => getOtherEndpoint(edge, state.selected), navigateToNode),
      ...selectColumns([CORRELATION_COLUMN, Q_COLUMN, INTERVAL_COLUMN].map(withoutDescription), data.edges),
    ],
    pageSize: 15,
    isDimmed: (edge) => !passesFilters(edge, state),
    toRecord: (edge) => ({ ...toEdgeRecord(edge), shown: passesFilters(edge, state) }),
  });
}

// Lists all members of the selected module, including isolated nodes.
function createMemberTable(navigateToNode, openModule) {
  const createModuleLink = (number) =>
    number ? createLink(number, () => openModule(findModule("submodule", number))) : "";
  return createTable(getElement("members"), {
    name: "members",
    columns: [
      createNodeColumn("Member", (node) => node, navigateToNode),
      ...selectColumns(
        [
          createColumn("degree", "Degree", formatInteger),
          createColumn("submodule", "Submodule", createModuleLink, { ascendingFirst: true }),
        ],
        data.nodeTable,
      ),
    ],
    toRecord: ({ name, label, module, submodule, row }) => ({ name, label, degree: row.degree, module, submodule }),
  });
}

const ASSOCIATION_DESCRIPTION =
  "what is known of the samples that it goes with, and the share of it that each explains.";

function createModuleTable(openModule) {
  const hideIfEmpty = (name) => ({ isVisible: () => modules.some((module) => module[name]) });
  const createModuleLink = (_, module) => createLink(formatModuleName(module), () => openModule(module));
  return createTable(getElement("modules"), {
    name: "modules",
    columns: [
      createColumn("number", "Module", createModuleLink, { kind: "name" }),
      createColumn("size", "Variables", formatInteger),
      createColumn("stability", "Stability", createFixedFormatter(2), {
        ...hideIfEmpty("stability"),
        description: "its mean overlap (Jaccard index) with the single searches whose consensus it is.",
      }),
      createTextColumn("title", "Best gene set", hideIfEmpty("title")),
      createTextColumn("central", "Central members"),
      createTextColumn("follows", "Follows", {
        ...hideIfEmpty("follows"),
        description: `${ASSOCIATION_DESCRIPTION} It is listed only if random sets of the module's size explain less.`,
      }),
    ],
    toRecord: (module) => module,
  });
}

function createGeneSetTable(navigateToNode, openModule) {
  function createOwnerLink(text, { kind, of }) {
    const module = findModule(kind, Number(of));
    const hub = kind === "hub" && nodes.find((node) => node.name === of);
    return module
      ? createLink(text, () => openModule(module))
      : hub
        ? createLink(`hub ${hub.shortLabel}`, () => navigateToNode(hub))
        : text;
  }
  return createTable(getElement("gene-sets"), {
    name: "gene-sets",
    columns: [
      {
        title: "Of",
        kind: "name",
        value: ({ kind, of }) => (kind === "factor" ? of : `${kind} ${of}`),
        format: createOwnerLink,
      },
      createTextColumn("gene_set", "Gene set"),
      createQColumn("matches"),
      createColumn("overlap", "Overlap", (overlap, set) => `${overlap} of ${set.set_size}`, {
        description: "how many of the set's fitted members are in it.",
      }),
      createColumn("fold", "Fold", createFixedFormatter(1), {
        description: "the overlap over what chance would give.",
      }),
      createTextColumn("members", "Members"),
    ],
    toRecord: (set) => set,
  });
}

function showFactors() {
  const maxFraction = findMaximum(data.factors.map((factor) => factor.share));
  const listAnnotations = (factor) =>
    Object.entries(factor.follows).map(([name, share]) => `${name} (${formatPercent(share)})`);
  const rows = data.factors.map((factor) => ({
    factor: factor.name,
    share: factor.share,
    followed_share: findMaximum(Object.values(factor.follows), 0),
    follows: listAnnotations(factor).join(", "),
    gene_set: getGeneSets("factor", factor.name)[0]?.gene_set ?? "",
    variables: factor.variables.join(", "),
  }));
  function createBar(share, row) {
    const createSegment = (className, length) =>
      createElement("span", { className, style: `width: ${(75 * length) / maxFraction}%` });
    const explainedFraction = share * row.followed_share;
    return createElement(
      "div",
      { className: "bar" },
      createSegment("explained", explainedFraction),
      createSegment("unexplained", share - explainedFraction),
      formatPercent(share),
    );
  }
  const hideIfEmpty = (name) => ({ isVisible: () => rows.some((row) => row[name]) });
  const associationOptions = {
    ...hideIfEmpty("follows"),
    description: `${ASSOCIATION_DESCRIPTION} The dark part of a bar is the first one's share.`,
  };
  createTable(getElement("factors"), {
    name: "factors-summary",
    columns: [
      createTextColumn("factor", "Factor", { kind: "name" }),
      createColumn("share", "Share of the variance", createBar, { kind: "graphic" }),
      createTextColumn("follows", "Follows", associationOptions),
      createTextColumn("gene_set", "Best gene set", hideIfEmpty("gene_set")),
      createTextColumn("variables", "Led by"),
    ],
    toRecord: (row) => row,
  }).show(rows);
}
