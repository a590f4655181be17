// Binds the controls and the views of the comparison page to the state.

const listed = changedPairs.length ? "differing" : "all";
const variables = nodes.some(isRewired) ? "rewired" : "all";
const state = createState({ change: "", group: "", listed, variables, selected: null, pair: null, query: "" });
const setSelection = (node, pair = node?.pairs[0] ?? null) => state.set({ selected: node, pair });

function showGraph() {
  const graph = createGraph("changes", (node, edge) => {
    state.set({ query: "" });
    setSelection(edge?.source ?? node, edge?.pair);
  });
  const fitAll = () => graph.fitToNodes(nodes.filter(isDrawn));
  state.watch(["change", "group", "selected"], () => graph.show(buildScene(state)));
  fitAll();

  const changeTypes = [...changeColours.keys()].filter((change) =>
    changedPairs.some(({ row }) => row.change === change),
  );
  const suffix = groups.length === 2 ? ` in ${groups[1].label}` : "";
  getElement("change").append(...changeTypes.map((change) => new Option(change + suffix, change)));
  getElement("group").append(...groups.map(({ name }) => new Option(name, name)));
  for (const key of ["change", "group"]) bindControl(state, key, getElement(key));
  getElement("reset").onclick = () => {
    state.reset();
    fitAll();
  };
  return graph;
}

const graph = changedPairs.length ? showGraph() : null;

function selectNode(node, pair) {
  setSelection(node, pair);
  graph?.fitToSelection();
}

function navigateToNode(node, pair) {
  state.set({ query: "" });
  selectNode(node, pair);
  getElement("details-title").focus({ preventScroll: true });
  getElement("details-title").scrollIntoView({ block: "nearest" });
}

function describeNode({ shortLabel, row }) {
  const degrees = groups.map(({ column, label }) => `${formatCount(row[`${column}_degree`], "edge")} in ${label}`);
  const outcome = row.untested_reason
    ? `Not compared: ${row.untested_reason}`
    : `${formatCount(row.n_changed, "changed pair")} (${formatQValue(row.q_value)})`;
  return `${shortLabel} has ${degrees.join(", ")}. ${outcome}.`;
}

const formatQValue = (value) => (value === null ? "not tested" : `q = ${formatProbability(value)}`);

function describePair(pair) {
  const { change, q_value: qValue, difference, untested_reason: reason } = pair.row;
  if (qValue === null) return `Not compared${reason ? `: ${reason}` : ""}. Partial correlations with 95% intervals:`;
  const outcome = change ? `${formatChange(pair)}, relative to ${data.direction.reference}` : "no difference shown";
  const subtraction = `${groupByName.get(pair.row.group).label} minus ${data.direction.reference}`;
  return (
    `${outcome[0].toUpperCase()}${outcome.slice(1)} (${formatQValue(qValue)}). ` +
    `Difference, ${subtraction}: ${formatEstimate(difference)}. ` +
    `Partial correlations${data.isDownsampled ? " at equal depth" : ""} with 95% intervals:`
  );
}

function showPair({ selected, pair }) {
  getElement("details-title").textContent = pair
    ? `${pair.source.label} – ${pair.target.label}`
    : (selected?.label ?? "");
  getElement("details-body").textContent = pair
    ? describePair(pair)
    : selected
      ? describeNode(selected)
      : "Choose a variable or a pair to see the groups side by side.";
  getElement("side-by-side").replaceChildren(...(pair ? createEstimateList(pair) : []));
}

// The filters of the picture apply to the pairs that differ, and never to the list of all pairs.
function showPairTable() {
  const isComplete = state.listed === "all";
  const rows = isComplete ? pairs : changedPairs.filter(createPairFilter(state));
  const total = isComplete ? formatCount(data.nPairs, "pair") : formatCount(data.nChangedPairs, "changed pair");
  const suffix = isComplete ? (rows.length < data.nPairs ? ". The rest are in pairs.csv" : "") : describeFilter(state);
  getElement("pairs-caption").textContent = `${formatInteger(rows.length)} of ${total}${suffix}.`;
  pairTable.show(rows);
}

function showNodeTable() {
  const filters = { rewired: isRewired, all: () => true };
  nodeTable.show(nodes.filter(filters[state.variables] ?? (({ row }) => String(row.module) === state.variables)));
}

function showModuleMembers(number) {
  state.set({ variables: String(number) });
  getElement("variables").focus();
}

const [pairTable, partnerTable] = [createPairTable(navigateToNode), createPartnerTable(state)];
const nodeTable = createNodeTable(state, navigateToNode);
if (modules.length) createModuleTable(showModuleMembers).show(modules);
if (geneSets.length) createGeneSetTable().show(geneSets);
getElement("variables").append(...modules.map((_, k) => new Option(`those of module ${k + 1}`, k + 1)));
state.watch(["change", "group", "listed"], showPairTable);
state.watch(["variables"], showNodeTable);
state.watch(["selected", "pair"], () => showPair(state));
state.watch(["selected"], () => {
  getElement("partners").hidden = !state.selected?.pairs.length;
  partnerTable.show(state.selected?.pairs ?? []);
});

for (const key of ["listed", "variables"]) bindControl(state, key, getElement(key));
getElement("group-legend").append(
  ...groups.map(({ name, colour }) => createElement("span", {}, createSwatch(colour), name)),
);
bindSearch(state, nodes, { selectNode, describe: describeNode, total: data.nVariables });
for (const button of getElement("summary").querySelectorAll("button"))
  button.onclick = () => navigateToNode(nodes[button.dataset.node]);
bindCopyButton();
