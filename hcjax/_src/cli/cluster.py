"""Running one command on several hosts."""

import contextlib
import io
import re
from collections.abc import Iterator

import jax

from hcjax._src.cli.options import Files
from hcjax._src.core.errors import InputError


@contextlib.contextmanager
def joined(files: Files) -> Iterator[None]:
    """Joins the other hosts, if the flags name any. Only the first prints results."""
    if files.coordinator is not None:
        _join(files)
    elif files.hosts is not None or files.host is not None:
        raise InputError("--hosts and --host need --coordinator")
    with contextlib.ExitStack() as stack:
        if jax.process_index():
            stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        yield


def _join(files: Files) -> None:
    address, hosts, host = files.coordinator, files.hosts, files.host
    if address == "auto":
        try:
            jax.distributed.initialize(None, hosts, host)
        except ValueError:
            raise InputError("JAX finds no cluster; give ADDRESS:PORT") from None
    elif not re.fullmatch(r".+:\d{1,5}", str(address)):
        raise InputError(f"--coordinator must be ADDRESS:PORT or auto, not {address}")
    elif hosts is None or host is None or host >= hosts:
        raise InputError("--coordinator needs --hosts, and a --host below that")
    else:
        local = str(address).startswith(("127.", "localhost:", "[::1]"))
        jax.distributed.initialize(
            address,
            hosts,
            host,
            cluster_detection_method="deactivate",
            coordinator_bind_address=address if local else None,
        )
