"""Running one command on several hosts."""

import atexit
import contextlib
import os
import re
from collections.abc import Iterator

import jax

from hcjax._src.cli.options import Files
from hcjax._src.core.errors import InputError


@contextlib.contextmanager
def joined(files: Files) -> Iterator[None]:
    """Joins the other hosts, if the flags name any. Only the first prints results."""
    if files.coordinator is None:
        if files.hosts is not None or files.host is not None:
            raise InputError("--hosts and --host need --coordinator")
        yield
        return
    jax.config.update("jax_enable_preemption_service", False)  # it ignores SIGTERM
    _join(files)
    # The library that links CPUs prints to standard output, so results get a copy.
    results = os.dup(1)
    os.dup2(2, 1)
    target = os.open(os.devnull, os.O_WRONLY) if jax.process_index() else results
    with os.fdopen(target, "w") as stream, contextlib.redirect_stdout(stream):
        try:
            yield
        except BaseException as error:  # or JAX would wait, at exit, for the others
            atexit.register(os._exit, 2 if isinstance(error, InputError) else 1)
            if re.search("Gloo|DEADLINE_EXCEEDED|UNAVAILABLE", str(error)):
                cause = str(error).partition("\n")[0]
                raise InputError(f"another host has failed or left: {cause}") from None
            raise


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
