// Search for a node by label or name. The search text is the state's `query`.

const MAX_SUGGESTIONS = 8;

// Exact matches come first, then prefix matches, then substring matches. Ties keep the order of `nodes`.
function findNodes(nodes, query) {
  const lowerCaseQuery = query.toLowerCase();
  const [exactMatches, caseInsensitiveMatches, prefixMatches, substringMatches] = [[], [], [], []];
  for (const node of nodes) {
    const names = [node.label.toLowerCase(), node.name.toLowerCase()];
    if (node.label === query || node.name === query) exactMatches.push(node);
    else if (names.includes(lowerCaseQuery)) caseInsensitiveMatches.push(node);
    else if (names.some((name) => name.startsWith(lowerCaseQuery))) prefixMatches.push(node);
    else if (names.some((name) => name.includes(lowerCaseQuery))) substringMatches.push(node);
  }
  return {
    exact: exactMatches[0] ?? caseInsensitiveMatches[0],
    matches: [exactMatches, caseInsensitiveMatches, prefixMatches, substringMatches].flat(),
  };
}

// `selectNode(node)` is called for an exact match, for the first match on Enter, and for a clicked match.
// `describe(node)` returns a sentence on the selected match. `total` also counts variables that are not in `nodes`.
function bindSearch(state, nodes, { selectNode, describe, total = nodes.length }) {
  const input = getElement("search");
  const emptyResult = { matches: [] };
  let result = emptyResult;

  bindControl(state, "query", input);
  state.watch(["query"], () => {
    result = state.query.trim() ? findNodes(nodes, state.query.trim()) : emptyResult;
    const suggestions = result.matches.slice(0, MAX_SUGGESTIONS);
    const formatSuggestion = (node) => node.shortLabel + (node.label.includes(node.name) ? "" : ` (${node.name})`);
    const createButton = (node) =>
      createElement("button", { onclick: () => selectNode(node), title: node.label }, formatSuggestion(node));
    getElement("matches").replaceChildren(...suggestions.map(createButton));
  });
  state.watch(["query", "selected"], () => (getElement("search-status").textContent = formatStatus()));
  input.addEventListener("input", () => result.exact && selectNode(result.exact));
  input.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && result.matches.length && selectNode(result.matches[0]),
  );

  function formatStatus() {
    const { length } = result.matches;
    const scope = total > nodes.length ? ` among the ${formatInteger(nodes.length)} on this page` : "";
    if (result === emptyResult) return "";
    if (!length) return `No name${scope} holds “${state.query.trim()}”.`;
    const countText = `${formatCount(length, "name")} ${length === 1 ? "matches" : "match"}:`;
    return result.matches.includes(state.selected) ? `${describe(state.selected)} ${countText}` : countText;
  }
}
