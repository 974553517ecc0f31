"""Counting what JAX traces."""

import contextlib

import jax


@contextlib.contextmanager
def traces():
    """The functions that JAX traces meanwhile."""
    seen = []

    def listen(event, seconds, **more):
        if event.endswith(("jaxpr_trace_duration", "backend_compile_duration")):
            seen.append(more.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
