"""Gene sets, in the GMT format of MSigDB and Enrichr."""

from itertools import repeat

from parcornet.errors import InputError
from parcornet.io.readers import text
from parcornet.io.readers.dispatch import Source, open_source


def read_gene_sets(path: Source) -> dict[str, list[str]]:
    """Each line has a name, a description and the genes, separated by tabs."""
    sets: dict[str, list[str]] = {}
    with open_source(path) as source, text.open_text(source, None) as stream:
        for line_number, line in enumerate(text.iter_lines(stream), 1):
            name, *cells = map(str.strip, line.split("\t"), repeat(' "\r\n\ufeff'))
            if name and not cells and not name.startswith("#"):
                raise InputError(f"line {line_number} has no tabs. A GMT line is a name, a description and the genes.")
            if genes := list(filter(None, cells[1:])):
                sets.setdefault(name, []).extend(genes)
        if not sets:
            raise InputError("it holds no gene sets. A GMT line is a name, a description and the genes.")
    return sets
