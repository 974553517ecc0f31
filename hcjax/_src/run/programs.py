"""A model's answers, compiled ahead for each shape that it meets."""

import functools
import importlib.metadata
import logging
import pathlib
import threading
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import xxhash

from hcjax._src.core import chunks, compiler
from hcjax._src.core.space import take
from hcjax._src.io.batching import Row
from hcjax._src.io.caches import FileCache
from hcjax._src.learning.recipe import Recipe
from hcjax._src.learning.trained import Trained
from hcjax._src.run import compiled, route
from hcjax._src.run.route import Answer, Question
from hcjax._src.training import batches

_CPU, _ACCELERATOR = 2**10, 2**14  # positions in a batch
_FEWEST = 8  # rows that are worth a batch


class Programs:
    """For each shape, one for a single row and one for a batch. Threads may share them.

    They are held here, so they outlast `jax.clear_caches`. Where JAX keeps compiled
    code on disk, the traced programs are kept too, since tracing takes nearly as long.

    Args:
        recipe, params: the model.
        question: that they answer.
        described: all that they depend on but the code; or None not to keep them on
            disk, as for code of a user's own.
    """

    def __init__(
        self, recipe: Recipe, params: Trained, question: Question, described: Any
    ) -> None:
        self._recipe, self._question, self._described = recipe, question, described
        self._weights, self._tree = jax.tree.flatten(jax.device_put(params))
        self._compiled: dict[Any, tuple[Callable[..., list[jax.Array]], Any]] = {}
        self._lock, self._warm = threading.Lock(), False

    def add(self, bucket: Row) -> None:
        """Compiles for rows of this shape. Any other shape then gets a warning."""
        self._warm = False
        for size in {1, _batch_size(bucket)}:
            self._run(take(bucket, np.zeros(size, int)))
        self._warm = True

    def __call__(self, bucket: Row) -> Answer:
        """The answers of a bucket. Its last few rows go one by one."""
        count = len(jax.tree.leaves(bucket)[0])
        if count == 1:
            return self._run(bucket)
        size, start, found = _batch_size(bucket), 0, []
        while start < count:
            size = size if count - start >= size / 4 else 1
            own = np.arange(start, min(start + size, count))
            answers = self._run(take(bucket, np.resize(own, size)))
            found.append(take(answers, slice(len(own))))
            start += size
        return batches.concatenate(found)

    def _run(self, batch: Row) -> Answer:
        arrays, tree = jax.tree.flatten(batch)
        key = tree, *[(array.shape, array.dtype) for array in arrays]
        if key not in self._compiled:
            with self._lock:
                if key not in self._compiled:
                    self._compiled[key] = self._compile(batch)
        program, answer = self._compiled[key]
        return jax.tree.unflatten(
            answer, map(np.asarray, program(*self._weights, *arrays))
        )

    def _compile(self, batch: Row) -> tuple[Any, Any]:
        """A function from leaves to leaves, and the structure of its result."""
        if self._warm:
            logging.getLogger("hcjax").warning(
                "compiling for an input of a new size; give warm_up such an input too"
            )
        arrays, tree = jax.tree.flatten(batch)
        recipe, question, task = self._recipe, self._question, self._recipe.task
        structures = []

        @jax.jit
        def program(*leaves: Any) -> list[Any]:
            params = jax.tree.unflatten(self._tree, leaves[: len(self._weights)])
            rows = jax.tree.unflatten(tree, leaves[len(self._weights) :])
            if len(arrays[0]) == 1:
                one = route.answer_alone(
                    recipe, params, take(rows, 0), question=question
                )
                found = jax.tree.map(lambda array: array[None], one)
            else:
                each = functools.partial(
                    route.answer, recipe, params, question=question
                )
                found = jax.vmap(each)(rows)
            structures.append(jax.tree.structure(found))
            return jax.tree.leaves(found)

        given, cache = (*self._weights, *arrays), compiled.cache()
        # Constraints change the task, which `described` doesn't tell.
        if (
            cache
            and self._described is not None
            and question == Question()
            and batch.allowed is None
        ):
            y = jax.eval_shape(lambda x: task.output(x, task.init(x)), take(batch.x, 0))
            structures.append(jax.tree.structure(Answer(y)))
            key = self._key(tree, [jax.typeof(array) for array in given])
            program = jax.jit(_exported(cache, key, program, given).call)
        traced = program.trace(*given)
        with compiled.installed():
            on_cpu = jax.default_backend() == "cpu"
            run = traced.lower().compile(compiler.options() if on_cpu else None)
        if any("callback" in e.primitive.name for e in chunks.equations(traced.jaxpr)):
            run = functools.partial(_interruptible, run)
        return run, structures[0]

    def _key(self, *shapes: Any) -> str:
        leaves, tree = jax.tree.flatten(self._described)
        digest = xxhash.xxh3_128(f"{_code()} {self._tree} {tree} {shapes}".encode())
        for leaf in leaves:
            array = isinstance(leaf, np.ndarray)
            digest.update(leaf.tobytes() if array else repr(leaf).encode())
        return digest.hexdigest()


def _interruptible(run: Callable[..., Any], *arrays: Any) -> Any:
    """A program that calls Python holds its thread, which then can't see Ctrl-C."""
    with batches.threads(1) as pool:
        return pool.submit(lambda: jax.block_until_ready(run(*arrays))).result()


def _batch_size(bucket: Row) -> int:
    """The number of rows that a batch of this shape has, if it has several."""
    arrays = jax.tree.leaves(bucket)
    width = max([32, *(array.shape[1] for array in arrays if array.ndim > 1)])
    size = (_CPU if jax.default_backend() == "cpu" else _ACCELERATOR) // width
    return size if size >= _FEWEST else 1


def _exported(cache: FileCache, key: str, program: Any, arguments: Any) -> Any:
    """From the cache, or else traced and put there."""
    if content := cache.get(key):
        return jax.export.deserialize(bytearray(content))
    exported = jax.export.export(program)(*arguments)
    cache.put(key, bytes(exported.serialize()))
    return exported


@functools.cache
def _code() -> str:
    """Tells this source, and what it runs on, from any other."""
    digest = xxhash.xxh3_128()
    for path in sorted(pathlib.Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    versions = [*map(importlib.metadata.version, ("jax", "jaxlib", "flax"))]
    return f"{digest.hexdigest()} {versions} {jax.default_backend()}"
