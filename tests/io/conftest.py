import pytest

from parcornet import read_table
from parcornet.io.loading import load_dataset
from parcornet.io.options import ReadOptions


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_file


@pytest.fixture
def read_text(write_file):
    return lambda content, name="table.csv", **options: read_table(write_file(content, name), **options)


@pytest.fixture
def load_file():
    """Return a function that loads a file as a Dataset, with its annotations."""
    return lambda path, **options: load_dataset(path, ReadOptions(**options))
