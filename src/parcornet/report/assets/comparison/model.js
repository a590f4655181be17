// The comparison's data model and its scene. `row` is a node's or a pair's row of the saved table.

const groups = data.groups.map((group, k) => ({
  ...group,
  colour: data.colours.groups[k % data.colours.groups.length],
}));
const changeColours = new Map(data.colours.changes);
const layout = decodeTable(data.layout);
const readRows = (name) => decodeTable(data.tables[name].columns);
const nodes = readRows("nodes").map((row, k) => ({ ...layout[k], row, name: row.name, pairs: [] }));
const nodeByName = new Map(nodes.map((node) => [node.name, node]));
const pairs = readRows("pairs").map((row) => ({
  row,
  source: nodeByName.get(row.source),
  target: nodeByName.get(row.target),
}));
for (const pair of pairs) for (const endpoint of [pair.source, pair.target]) endpoint.pairs.push(pair);
const [modules, geneSets] = ["modules", "enrichment"].map((name) => readRows(name).map((row) => ({ row })));
for (const node of nodes) node.weight = node.row.n_changed;

const isDrawn = (node) => node.x !== null;
const changedPairs = pairs.filter(({ row }) => row.change);
const isRewired = ({ row }) => (row.q_value ?? Infinity) <= data.fdr;
const groupByName = new Map(groups.map((group) => [group.name, group]));
const formatChange = ({ row }) => row.change && `${row.change} in ${groupByName.get(row.group).label}`;
const getEstimate = ({ row }, { column }) => [row[column], row[`${column}_lower`], row[`${column}_upper`]];
const createPairFilter =
  ({ change, group }) =>
  ({ row }) =>
    (!change || row.change === change) && (!group || (row.change && row.group === group));

function describeFilter({ change, group }) {
  const label = (group ? groupByName.get(group) : groups.length === 2 ? groups[1] : null)?.label ?? "one group";
  return change || group ? `, filtered to those ${change || "changed"} in ${label}` : "";
}

function buildScene(state) {
  const isDrawable = (pair) => isDrawn(pair.source) && isDrawn(pair.target);
  const changed = changedPairs.filter(createPairFilter(state)).filter(isDrawable).slice(0, data.limits.maxDrawnEdges);
  const endpoints = new Set(changed.flatMap(({ source, target }) => [source, target]));
  const unchanged = pairs.filter(
    ({ row, source, target }) => !row.change && row.q_value !== null && endpoints.has(source) && endpoints.has(target),
  );
  const maxDifference = findMaximum(changed.map(({ row }) => Math.abs(row.difference)));
  const edges = [
    ...unchanged
      .slice(0, data.limits.maxDrawnEdges)
      .map((pair) => ({ ...pair, pair, colour: data.colours.unchanged, strength: 0 })),
    ...changed.map((pair) => ({
      ...pair,
      pair,
      colour: changeColours.get(pair.row.change),
      strength: Math.abs(pair.row.difference) / maxDifference,
    })),
  ];
  const onlyGroup = groups.length === 2 ? groups[1] : groupByName.get(state.group);
  const changeTypes = [...changeColours]
    .filter(([change]) => changed.some(({ row }) => row.change === change))
    .map(([change, colour]) => [onlyGroup ? `${change} in ${onlyGroup.label}` : change, colour]);
  const legendLines = [...changeTypes, ...(unchanged.length ? [["no change shown", data.colours.unchanged]] : [])];
  const groupList = groups.length > 2 ? ` The groups are ${groups.map(({ name }) => name).join(", ")}.` : "";
  return {
    nodes: nodes.filter((node) => endpoints.has(node)),
    edges,
    selected: endpoints.has(state.selected) ? state.selected : null,
    labelAll: endpoints.size <= data.limits.maxFullyLabelledNodes,
    legend: [
      {
        title: data.direction.title,
        entries: legendLines.map(([text, colour]) => ({ text, colour, isLine: true })),
      },
      data.colours.nodes,
    ],
    caption: `Showing ${formatInteger(changed.length)} of ${formatCount(data.nChangedPairs, "changed pair")}${describeFilter(state)}. A thicker line is a larger difference, which is ${data.direction.difference}.${groupList}`,
  };
}
