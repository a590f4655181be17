"""Excel and OpenDocument workbooks."""

from functools import partial
from pathlib import Path
from typing import Any

from parcornet.errors import format_count, format_names
from parcornet.io.layout.sheet_layout import Row
from parcornet.io.options import ReadOptions

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_rows(path: Path, options: ReadOptions) -> list[Row]:
    """Return the selected sheet's cells as text. Every cell of a merged range gets its value, except in a title row."""
    from python_calamine import CalamineWorkbook, CellError

    book = CalamineWorkbook.from_path(path)
    names = book.sheet_names
    # Calamine cannot load them from .ods.
    open_sheet = partial(book.get_sheet_by_name, load_merged_cells=path.suffix.lower() != ".ods")
    sheets = {name: open_sheet(name) for name in names if options.sheet is None}
    selected_name = options.select_sheet(
        names, [name for name, sheet in sheets.items() if sheet.height > 2 and sheet.width > 1], "sheet"
    )
    sheet = sheets[selected_name] if sheets else open_sheet(selected_name)
    top, left = sheet.start or (0, 0)
    cell_rows: list[Any] = sheet.to_python(preserve_errors=True)
    grid = [
        [repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip() for cell in row]
        for row in cell_rows
    ]
    error_rows = (i for i, row in enumerate(cell_rows) if CellError in set(map(type, row)))
    if errors := [
        (i, j, cell.value) for i in error_rows for j, cell in enumerate(cell_rows[i]) if type(cell) is CellError
    ]:
        for i, j, _ in errors:
            grid[i][j] = "NA"
        locations = format_names(f"{value} in row {top + i + 1}, column {left + j + 1}" for i, j, value in errors)
        text = f"Read {format_count(len(errors), 'cell')} with a spreadsheet error as missing: {locations}."
        options.add_note("error-cells", text, n_values=len(errors))
    for (first_row, first_column), (last_row, last_column) in sheet.merged_cell_ranges or ():
        merged, span = grid[first_row - top : last_row - top + 1], slice(first_column - left, last_column - left + 1)
        if first_row >= top and first_column >= left and merged and sum(map(bool, merged[0])) > 1:
            for cells in merged:
                cells[span] = merged[0][span][:1] * len(cells[span])
    return [(line, cells) for line, cells in enumerate(grid, top + 1) if any(cells)]
