// File downloads and the clipboard.

function saveFile(name, blob) {
  const href = URL.createObjectURL(blob);
  createElement("a", { download: name, href }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// As in the saved tables, text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.
function formatCsvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${value.replace(/^(\s*[=+\-@]|['\t\r])/, "'$1").replaceAll('"', '""')}"`;
}

function saveCsv(name, rows, columnNames = Object.keys(rows[0])) {
  const records = rows.map((row) => columnNames.map((columnName) => row[columnName]));
  const lines = [columnNames, ...records].map((cells) => `${cells.map(formatCsvCell)}\n`);
  const byteOrderMark = "\ufeff"; // Without it, Excel misreads names such as β-actin.
  saveFile(name, new Blob([byteOrderMark, lines.join("")], { type: "text/csv" }));
}

function bindCopyButton() {
  getElement("copy").onclick = async () => {
    const paragraphs = [...getElement("methods").children].map((paragraph) => paragraph.textContent);
    try {
      await navigator.clipboard.writeText(paragraphs.join("\n\n"));
      getElement("copied").textContent = "Copied.";
    } catch {
      getSelection().selectAllChildren(getElement("methods"));
      getElement("copied").textContent =
        "This browser does not let the page copy. The text is selected for you to copy.";
    }
  };
}
