"""Atomic replacement of the files in an output directory.

Each directory has a record: a JSON file with the checksum of every file that parcornet wrote there. An existing file is
replaced or removed only if its checksum matches.

1. The new files and their record are written to ``.parcornet-writing-ID/ID``. A failure leaves the old result intact.
2. One rename of that directory to ``.parcornet-ready`` commits them. It fails while another commit is pending, so
   concurrent runs never mix their files.
3. The pending files are moved in, the record last. If the process dies, the next reader or writer completes the move.
   The unique ``ID`` keeps a slow process from moving the files of a later commit.
"""

import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from parcornet import __version__
from parcornet.compute import threads
from parcornet.errors import InputError, format_names
from parcornet.io.writers import migrations

FORMAT, FORMAT_VERSION = "parcornet", 3
_STAGING_PREFIX, _PENDING_DIRECTORY = ".parcornet-writing-", ".parcornet-ready"
_MAX_ATTEMPTS = 100  # Retries when concurrent runs write to the same directory.
_STAGING_TIMEOUT_SECONDS = 3600  # An older staging directory was left by a process that was killed.

Writer = Callable[[Path], object]
Record = dict[str, Any]


def read_record(path: Path) -> Record | None:
    """Return None if the file is missing, invalid or another program's."""
    try:
        record = json.loads(path.read_text("utf-8"))
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and record.get("format") == FORMAT else None


def is_unmodified(path: Path, record: Record) -> bool:
    """Return whether ``record`` lists the file, with its current content."""
    if path.name not in record.get("files", ()) or not path.is_file():
        return False
    if not (expected := record.get("checksums", {}).get(path.name)):
        return migrations.is_unmodified_format_1(path, record)
    if path.suffix == ".json" and (stored_record := read_record(path)):
        return expected == _hash_record(stored_record)
    return expected == _hash_file(path) or expected in _hash_line_end_variants(path)


def _hash_line_end_variants(path: Path) -> list[str]:
    """Return the checksums with LF and with CRLF line ends. Git and file transfers convert between them."""
    hashes = {b"\n": hashlib.sha256(), b"\r\n": hashlib.sha256()}
    with path.open("rb") as stream:
        while block := (stream.read(2**20) + stream.readline(2**20)).replace(b"\r\n", b"\n"):
            for line_end, digest in hashes.items():
                digest.update(block.replace(b"\n", line_end))
    return [digest.hexdigest() for digest in hashes.values()]


def _hash_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _hash_record(record: Record) -> str:
    """A record contains its own checksum, so the checksums are excluded."""
    return hashlib.sha256(json.dumps({**record, "checksums": None}).encode()).hexdigest()


def check_destination(directory: Path, file_names: Sequence[str]) -> None:
    """Raise if these files cannot be written, or would replace a user's. The last of ``file_names`` is the record."""
    directory = directory.expanduser()
    ancestor = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not ancestor.is_dir():
        raise InputError(f"{ancestor} is a file, so results cannot go in {directory}.")
    if not os.access(ancestor, os.W_OK):
        raise InputError(f"{ancestor} is not writable.")
    for _ in range(_MAX_ATTEMPTS):  # The checksums are valid only if no other run has committed meanwhile.
        move_pending_files(directory)
        record = read_record(directory / file_names[-1])
        conflicts = _find_conflicts(directory, file_names, record)
        if not _list_pending_files(directory) and record == read_record(directory / file_names[-1]):
            break
    _check_no_conflicts(directory, conflicts + [_PENDING_DIRECTORY] * _is_link(directory / _PENDING_DIRECTORY))
    for name in file_names:  # On Windows, renaming an open file fails even if the name is the same.
        _move_file(directory / name, directory / name, "Nothing was changed")


def _find_conflicts(directory: Path, file_names: Sequence[str], record: Record | None) -> list[str]:
    existing = [name for name in file_names if os.path.lexists(directory / name)]
    return [name for name in existing if not is_unmodified(directory / name, record or {})]


def _check_no_conflicts(directory: Path, conflicts: list[str]) -> None:
    if conflicts:
        raise InputError(
            f"{directory} holds {format_names(conflicts)}, which parcornet did "
            "not write in its current form, and will not "
            "replace. Choose another directory."
        )


def write_files(directory: Path, writers: Mapping[str, Writer], record_name: str, contents: Record) -> list[str]:
    """Replace the directory's result with these files and their record. Return the file names."""
    directory, file_names = directory.expanduser(), [*writers, record_name]
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "files": file_names, "package_version": __version__}
    old_record = read_record(directory / record_name) or {}
    _commit_files(directory, writers, record_name, {**header, **contents})
    # The old result's other files describe a different network. The record is read again: another run may follow.
    for name in set(os.listdir(directory)) - set((read_record(directory / record_name) or {}).get("files", file_names)):
        with suppress(OSError):
            if is_unmodified(directory / name, old_record):
                (directory / name).unlink()
    return file_names


def add_files(directory: Path, writers: Mapping[str, Writer], record_name: str) -> None:
    """Write these files into an existing result, and keep its other files."""
    directory = directory.expanduser()
    record = read_record(locate_file(directory, record_name)) or {}
    _commit_files(directory, writers, record_name, {**record, "files": [*dict.fromkeys([*record["files"], *writers])]})


def _commit_files(directory: Path, writers: Mapping[str, Writer], record_name: str, record: Record) -> None:
    check_destination(directory, [*writers, record_name])
    is_new = not directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    for path in directory.glob(f"{_STAGING_PREFIX}*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _STAGING_TIMEOUT_SECONDS:
                shutil.rmtree(path)
    # On Windows, mkdtemp's owner-only access list would stay on the files after they are moved in.
    (staging := directory / f"{_STAGING_PREFIX}{uuid.uuid4().hex[:12]}").mkdir()
    try:
        _write_batch(staging / staging.name, writers, record_name, record)
        for attempts_left in reversed(range(_MAX_ATTEMPTS)):
            try:
                staging.rename(directory / _PENDING_DIRECTORY)
                break
            except OSError:
                if not attempts_left:
                    raise
                move_pending_files(directory)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        move_pending_files(directory)
        if is_new:
            with suppress(OSError):  # It is empty only if the write failed.
                directory.rmdir()


def _write_batch(batch: Path, writers: Mapping[str, Writer], record_name: str, record: Record) -> None:
    def write_file(name: str) -> tuple[str, str]:
        writers[name](batch / name)
        return name, _hash_file(batch / name)

    batch.mkdir()
    checksums = dict(
        threads.parallel_map(write_file, [*writers][::-1])[::-1]
    )  # The slowest writers are last, and start first.
    record = {**record, "checksums": {**record.get("checksums", {}), **checksums, record_name: _hash_record(record)}}
    (batch / record_name).write_text(json.dumps(record, indent=1, allow_nan=False), "utf-8")


def _is_link(path: Path) -> bool:
    """Symbolic links and Windows junctions both lead outside the output directory, so neither is followed."""
    return os.path.realpath(path) != os.path.join(os.path.realpath(path.parent), path.name)


def _list_entries(directory: Path) -> list[Path]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return [] if _is_link(directory) else list(directory.iterdir())
    return []


def _list_pending_files(directory: Path) -> dict[str, Path]:
    """Return the committed files that have not been moved in, with the record last."""
    paths = [path for batch in _list_entries(directory / _PENDING_DIRECTORY) for path in _list_entries(batch)]
    return {path.name: path for path in sorted(paths, key=lambda path: path.suffix == ".json")}


def locate_file(directory: Path, name: str) -> Path:
    """Return the path of a file of the last committed result, even if it could not be moved in."""
    return _list_pending_files(directory).get(name, directory / name)


def move_pending_files(directory: Path) -> None:
    if pending := _list_pending_files(directory):
        conflicts = _find_conflicts(directory, names := list(pending), read_record(directory / names[-1]))
        # A file that is no longer pending was moved in by another process, and is no conflict.
        _check_no_conflicts(directory, [name for name in conflicts if pending[name].exists()])
        for name, path in pending.items():
            _move_file(path, directory / name, "The new result is kept, and the next load will move it in")
    for path in (*_list_entries(directory / _PENDING_DIRECTORY), directory / _PENDING_DIRECTORY):
        with suppress(OSError):
            path.rmdir()


def _move_file(source: Path, target: Path, outcome: str) -> None:
    """Do nothing if ``source`` does not exist."""
    try:
        with suppress(FileNotFoundError):
            os.replace(source, target)
    except PermissionError as error:
        raise InputError(f"{target} cannot be replaced. Is it open in another program? {outcome}.") from error
