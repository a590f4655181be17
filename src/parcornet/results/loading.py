"""The loading of a saved result of any class."""

from functools import partial
from os import PathLike
from pathlib import Path

from parcornet.io.writers import directories, saved, saved_comparison
from parcornet.report import comparison_page, page
from parcornet.report import replication as replication_page
from parcornet.results import replication
from parcornet.results.comparison import Comparison
from parcornet.results.network import Network
from parcornet.results.replication import Replication


def load(folder: str | PathLike[str]) -> Network | Comparison | Replication:
    """Read a saved result back. Nothing in it is executed.

    A table whose row count has changed raises ``InputError``. Any other modification gives a ``DataWarning``.

    Parameters
    ----------
    folder : path
        Written by ``save`` or by a command, in this release or an earlier one.

    Returns
    -------
    Network, Comparison or Replication

    Examples
    --------
    >>> import tempfile, parcornet
    >>> network = parcornet.Space().fit(parcornet.simulate("ar2", p=20).data).network_
    >>> network.save(directory := tempfile.mkdtemp(), report=False)
    >>> parcornet.load(directory).edges.equals(network.edges)
    True
    """
    directory = Path(folder).expanduser()
    record, frames = saved.read_result(directory)
    with saved.handle_corruption(directory):
        if record["kind"] == saved_comparison.KIND:
            return saved_comparison.as_comparison(record, frames, Comparison, Network)
        if record["kind"] == replication.KIND:
            return replication.as_replication(record, frames)
        return saved.as_network(record, frames, Network)


def rebuild_report(directory: Path) -> None:
    """Regenerate report.html, and leave the other files unchanged."""
    result = load(directory)
    write = {Network: page, Comparison: comparison_page, Replication: replication_page}[type(result)].write_report
    directories.add_files(directory, {"report.html": partial(write, result)}, saved.RECORD_NAME)  # type: ignore[arg-type]
