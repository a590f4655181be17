// The details panel for the selected node or module.

const MAX_GENE_SETS = 5;

// Returns a sentence with the node's degree.
function describeNode(node) {
  const { degree } = node.row;
  const embeddedText = node.edges.length < degree ? `, ${formatInteger(node.edges.length)} of them on this page` : "";
  return `${node.shortLabel} has ${degree ? formatCount(degree, "edge") : "no edges"}${embeddedText}.`;
}

const createParagraph = (text) => createElement("p", { className: "caption" }, text);

// `pairs` are [term, value]. Those with an empty value are omitted.
function createDefinitionList(pairs) {
  const nonEmptyPairs = pairs.filter(([, value]) => (value ?? "") !== "");
  return createElement(
    "dl",
    {},
    ...nonEmptyPairs.flatMap(([term, value]) => [createElement("dt", {}, term), createElement("dd", {}, value)]),
  );
}

const listGeneSetEntries = (sets) =>
  sets.slice(0, MAX_GENE_SETS).map((set) => ["Gene set", `${set.gene_set} (q ${formatProbability(set.q_value)})`]);

function createNodeDetails(node, state, openModule) {
  const hiddenCount = node.edges.filter((edge) => !passesFilters(edge, state)).length;
  const hiddenText = hiddenCount ? ` The filters hide ${formatInteger(hiddenCount)}, listed in grey.` : "";
  const exclusions = data.exclusions.filter((step) => step.names.includes(node.name));
  const createModuleLink = (module) =>
    module && createLink(`${module.number} ${module.title}`.trim(), () => openModule(module));
  return [
    createParagraph(describeNode(node) + hiddenText),
    ...exclusions.map((step) => createParagraph(`It was not fitted. ${step.text}`)),
    createDefinitionList([
      ["Name", node.name === node.label ? "" : node.name],
      ...data.annotations.map((name) => [name, node.row[name] === node.label ? "" : node.row[name]]),
      ["Hub rank", node.row.hub_rank && formatRank(node.row)],
      ["Role", node.row.regulator ? "regulator, by the list" : ""],
      ["Module", createModuleLink(findModule("module", node.module))],
      ["Submodule", createModuleLink(findModule("submodule", node.submodule))],
      ...listGeneSetEntries(getGeneSets("hub", node.name)),
    ]),
  ];
}

function createModuleDetails(module, openModule) {
  const parent = module.level === "submodule" ? findModule("module", module.parent) : null;
  return [
    createDefinitionList([
      ["Variables", formatInteger(module.size)],
      ["Part of", parent && createLink(formatModuleName(parent), () => openModule(parent))],
      ["Central", module.central],
      ["Follows", module.follows],
      ...listGeneSetEntries(getGeneSets(module.level, module.number)),
    ]),
  ];
}

function showDetails(state, { neighbours, members }, openModule) {
  const { selected: node, module } = state;
  const placeholder = createParagraph(
    "Click a node, or find it by name, to see its neighbours. Click a module in the key to see it alone.",
  );
  getElement("details-title").textContent = node ? node.label : module ? formatModuleName(module) : "Nothing is chosen";
  getElement("details-body").replaceChildren(
    ...(node
      ? createNodeDetails(node, state, openModule)
      : module
        ? createModuleDetails(module, openModule)
        : [placeholder]),
  );
  getElement("neighbours").hidden = !node?.edges.length;
  neighbours.show(node?.edges ?? []);
  getElement("members").hidden = Boolean(node || !module);
  members.show(module ? allNodes.filter((other) => isInModule(other, module)) : []);
}
