"""Limits on network size, and checks of available memory."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from parcornet.errors import TooLargeError

BYTES_PER_EDGE = 600
MIN_EDGE_LIMIT = 200_000  # This many edges are always allowed, without querying free memory.
_CGROUP_MEMBERSHIP_FILE, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def compute_max_edges(n: int, p: int) -> int:
    """Return the maximum number of edges. With p > n, a mean degree above n / 2 only interpolates noise."""
    if p * (p - 1) // 2 <= MIN_EDGE_LIMIT:
        return MIN_EDGE_LIMIT
    size_limit = min(max(1_000_000, 20 * p), n * p // 4 if n < p else p * p)
    return max(MIN_EDGE_LIMIT, min(size_limit, get_available_memory() // BYTES_PER_EDGE))


def get_available_memory() -> int:
    """Return the free bytes, within any limit set by ``ulimit -v`` or by a container."""
    free_bytes = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            free_bytes.append(limit - process.memory_info().vms)
        free_bytes += [limit - process.memory_info().rss for limit in _read_cgroup_limits()]
    return max(0, min(free_bytes))


def _read_cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's cgroup and its ancestors, under cgroup v2 or v1."""
    try:
        memberships = [line.split(":", 2) for line in _CGROUP_MEMBERSHIP_FILE.read_text().splitlines()]
    except OSError:
        return
    for _, controllers, name in memberships:
        if not controllers or "memory" in controllers.split(","):
            group = Path(name.lstrip("/"))
            for level in (group, *group.parents):  # Inside a container, only the last of these may be mounted.
                file = _CGROUP_ROOT / controllers / level / ("memory.limit_in_bytes" if controllers else "memory.max")
                with suppress(OSError, ValueError):  # "max" means no limit.
                    yield int(file.read_text())


def require_memory(required_bytes: float, description: str, advice: str) -> None:
    """Raise TooLargeError if ``required_bytes`` more bytes are not available."""
    if required_bytes > 2**26 and required_bytes > (free := get_available_memory()):
        raise TooLargeError(
            f"{description} needs about {required_bytes / 2**30:.1f} GiB of memory, "
            f"and {free / 2**30:.1f} GiB is free. {advice}"
        )


def check_growth(n_pairs: int, n: int, p: int, alpha: float) -> None:
    """Raise TooLargeError if a working set of ``n_pairs`` shows that the network will exceed the edge limit."""
    if n_pairs > MIN_EDGE_LIMIT and n_pairs > 3 * (max_edges := compute_max_edges(n, p)):
        raise TooLargeError(
            f"At alpha={alpha:.3g} the network is growing past the limit of {max_edges:,} edges. "
            f"Try alpha={2 * alpha:.2g}, or ask for a number of edges."
        )
