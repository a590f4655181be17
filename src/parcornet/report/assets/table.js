// A table with sorting, pagination and CSV export. It keeps its sort order and the keyboard focus when its rows change.
//
// A column has a `title` and a `value` (row -> sort key), and optionally:
//   format          (value, row) -> text or an element
//   kind            the CSS class: "number" (the default), "name", "text" or "graphic"
//   description     text shown below the table
//   ascendingFirst  whether the first click sorts in ascending order
//   isVisible       () -> whether the column is currently shown
// `toRecord` converts a row to its record in `name`.csv, and `isDimmed` selects the rows to grey out.
// `columnNames` gives the order of the record's fields, which an object does not keep for numeric names.
function createTable(container, { name, columns, toRecord, columnNames, pageSize = 10, isDimmed = () => false }) {
  let unsortedRows = [];
  let rows = [];
  let sortColumn = null;
  let descending = false;
  let start = 0;

  const headings = columns.map((column) =>
    createElement(
      "th",
      { scope: "col", className: column.kind ?? "number" },
      createLink(column.title, () => sortBy(column)),
    ),
  );
  const body = createElement("tbody");
  const table = createElement("table", {}, createElement("thead", {}, createElement("tr", {}, ...headings)), body);
  table.setAttribute("aria-label", name);
  const rangeLabel = createElement("span", { className: "caption", role: "status" });
  const previousButton = createElement("button", { onclick: () => showPage(start - pageSize) }, "Previous");
  const nextButton = createElement("button", { onclick: () => showPage(start + pageSize) }, "Next");
  const saveRows = () => saveCsv(`${name}.csv`, rows.map(toRecord), columnNames);
  const saveButton = createElement("button", { onclick: saveRows }, "Save CSV");
  saveButton.setAttribute("aria-label", `Save CSV of the ${name}`);
  const descriptions = createElement("p", { className: "caption descriptions" });
  container.append(
    createElement("div", { className: "scroll" }, table),
    createElement(
      "div",
      { className: "actions" },
      saveButton,
      createElement("span", {}, rangeLabel, " ", previousButton, " ", nextButton),
    ),
    descriptions,
  );

  const isColumnVisible = (column) => column.isVisible?.() ?? true;
  const hasPage = (firstIndex) => firstIndex >= 0 && firstIndex < rows.length;

  function showPage(firstIndex) {
    if (!hasPage(firstIndex)) return;
    start = firstIndex;
    render();
  }

  function sortBy(column) {
    descending = sortColumn === column ? !descending : !column.kind && !column.ascendingFirst;
    sortColumn = column;
    applySort();
  }

  function applySort() {
    if (sortColumn && !isColumnVisible(sortColumn)) sortColumn = null;
    rows = sortColumn ? sortRows(unsortedRows, sortColumn, descending) : unsortedRows;
    start = 0;
    render();
  }

  function createCell(column, row) {
    const value = column.value(row) ?? null;
    const content = value === null ? "" : (column.format ?? String)(value, row);
    return createElement("td", { className: column.kind ?? "number" }, content);
  }

  function render() {
    const visibleColumns = columns.filter(isColumnVisible);
    columns.forEach((column, k) => {
      headings[k].hidden = !visibleColumns.includes(column);
      headings[k].setAttribute("aria-sort", column !== sortColumn ? "none" : descending ? "descending" : "ascending");
    });
    const page = rows.slice(start, start + pageSize);
    const createRow = (row) =>
      createElement(
        "tr",
        { className: isDimmed(row) ? "dimmed" : "" },
        ...visibleColumns.map((c) => createCell(c, row)),
      );
    body.replaceChildren(...page.map(createRow));

    const isPaginated = rows.length > pageSize;
    const rangeText = `${formatInteger(start + 1)}–${formatInteger(start + page.length)}`;
    rangeLabel.textContent = isPaginated
      ? `${rangeText} of ${formatInteger(rows.length)}`
      : formatCount(rows.length, "row");
    previousButton.hidden = nextButton.hidden = !isPaginated;
    // The `disabled` attribute would remove the keyboard focus.
    previousButton.setAttribute("aria-disabled", !hasPage(start - pageSize));
    nextButton.setAttribute("aria-disabled", !hasPage(start + pageSize));
    saveButton.disabled = !rows.length;
    const describedColumns = visibleColumns.filter((column) => column.description);
    descriptions.replaceChildren(
      ...describedColumns.flatMap(({ title, description }) => [createElement("b", {}, title), `: ${description} `]),
    );
  }

  return {
    show(newRows) {
      unsortedRows = newRows;
      applySort();
    },
  };
}

// A stable sort with missing values last. Text is in natural order: g2 before g10.
function sortRows(rows, column, descending) {
  const compareText = new Intl.Collator("en", { numeric: true }).compare;
  const compare = (a, b) => (typeof a === "string" ? compareText(a, b) : a - b);
  const keyedRows = rows.map((row) => [column.value(row) ?? null, row]);
  keyedRows.sort(([a], [b]) =>
    a === null || b === null ? (a === null) - (b === null) : compare(a, b) * (descending ? -1 : 1),
  );
  return keyedRows.map(([, row]) => row);
}
