// Binds the controls and the views of the network page to the state.

const state = createState({ minStrength: 0, maxQValue: 1, module: null, colour: 0, selected: null, query: "" });

function showNetwork() {
  const graph = createGraph("network", (node) => state.set({ selected: node, query: "" }));
  let view = null;

  function selectNode(node) {
    state.set({ selected: node, module: isInModule(node, state.module) ? state.module : null });
    graph.fitToSelection();
  }

  // The clicked element may be far from the graph, or be removed by the next render, so the focus moves to the details.
  function scrollToGraph() {
    getElement("details-title").focus({ preventScroll: true });
    getElement("graph").scrollIntoView({ block: "nearest" });
  }

  function navigateToNode(node) {
    state.set({ query: "" });
    selectNode(node);
    scrollToGraph();
  }

  function openModule(module) {
    state.set({ module, selected: null, query: "" });
    scrollToGraph();
  }

  const fitAll = () => graph.fitToNodes(nodes.filter((node) => isInModule(node, state.module)));
  const [hubTable, edgeTable] = [createHubTable(state, navigateToNode), createEdgeTable(navigateToNode)];
  const moduleTable = createModuleTable(openModule);
  const detailTables = {
    neighbours: createNeighbourTable(state, navigateToNode),
    members: createMemberTable(navigateToNode, openModule),
  };
  const geneSetTable = getElement("gene-sets") && createGeneSetTable(navigateToNode, openModule);

  state.watch(FILTER_KEYS, () => {
    view = applyFilters(state);
    hubTable.show(view.nodes);
    edgeTable.show(view.edges);
  });
  state.watch([...FILTER_KEYS, "selected", "colour"], () => graph.show(buildScene(state, view, openModule)));
  state.watch([...FILTER_KEYS, "selected"], () => showDetails(state, detailTables, openModule));
  state.watch(["module"], () => {
    const { module } = state;
    const listedModules = module
      ? [module, ...getSubmodules(module)]
      : modules.filter(({ level }) => level === "module");
    moduleTable.show(listedModules);
    geneSetTable?.show(module ? listedModules.flatMap(({ level, number }) => getGeneSets(level, number)) : geneSets);
    getElement("close-module").hidden = !module;
    getElement("close-module").textContent = module ? `Close ${formatModuleName(module).toLowerCase()}` : "";
    fitAll();
  });

  const colourOptions = colourMappings.flatMap(({ column, title }, k) =>
    column === "submodule" ? [] : new Option(title, k),
  );
  getElement("colour").append(...colourOptions);
  getElement("colour").parentElement.hidden = colourOptions.length < 2;
  getElement("strength").max = Math.ceil(100 * maxStrength) / 100;
  bindControl(state, "minStrength", getElement("min-strength"), (text) => Math.max(Number(text), 0));
  bindControl(state, "minStrength", getElement("strength"), Number);
  bindControl(state, "maxQValue", getElement("q"), Number);
  bindControl(state, "colour", getElement("colour"), Number);
  bindSearch(state, allNodes, { selectNode, describe: describeNode, total: data.nVariables });
  getElement("close-module").onclick = () => openModule(null);
  getElement("reset").onclick = () => {
    state.reset();
    fitAll();
  };
  for (const button of getElement("summary").querySelectorAll("button")) {
    const { node, module } = button.dataset;
    button.onclick = () => (node ? navigateToNode(nodes[node]) : openModule(findModule("module", Number(module))));
  }
  return graph;
}

const graph = edges.length ? showNetwork() : null;
// A network with no edges has no modules or hubs, but its factors can have enriched gene sets.
if (!graph && getElement("gene-sets")) createGeneSetTable().show(geneSets);
if (data.factors.length) showFactors();
showCharts();
bindCopyButton();
