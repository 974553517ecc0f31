"""Prediction for input of any size, a piece at a time."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from hcjax._src.core.errors import located
from hcjax._src.io import files
from hcjax._src.problem.problem import Data, Problem, TextProblem
from hcjax._src.problem.reading import Reading


class Source(NamedTuple):
    """A file to predict for. Unless it is `labelled`, any labels may be left unread."""

    problem: Problem
    path: str
    reading: Reading
    labelled: bool = False

    def fill(
        self, predict: Callable[[Data], Any], output: str | None, writes: bool = True
    ) -> None:
        """Writes the input back with its predictions, if this host `writes`."""

        def filled(data: Any, header: int) -> str:
            text = data.filled(predict(data))
            # A header may have grown, but a table's rows keep their lines.
            return "\n".join(text.split("\n")[header - 1 :]) if header else text

        if self.problem.streams(self.path):
            return self._write(self._texts(filled), output, writes)
        data = self._whole()
        data.check_output(output)
        for piece in self.problem.pieces(data):
            predictions = predict(piece)
            if writes:
                piece.write(predictions, output)

    def describe(
        self, text: Callable[[Data], str], output: str | None, writes: bool = True
    ) -> None:
        """Writes a text of each piece in its place."""
        if self.problem.streams(self.path):
            return self._write(self._texts(lambda data, _: text(data)), output, writes)
        files.check_spared(output, getattr(data := self._whole(), "sources", []))
        self._write(map(text, self.problem.pieces(data)), output, writes)

    def _whole(self) -> Data:
        return self.problem.read(self.path, self.reading, self.problem, self.labelled)

    def _write(self, texts: Iterator[str], output: str | None, writes: bool) -> None:
        files.check_spared(output, [self.path])
        if writes:
            files.write_texts(output, texts)
        for _ in texts:  # another host does its share all the same
            pass

    def _texts(self, text: Callable[[Any, int], str]) -> Iterator[str]:
        """Each piece is read as a file of its own, under the first one's header.

        `text` also gets where a header that was already written ends, from the end.
        """
        problem, path, reading, labelled = self
        assert isinstance(problem, TextProblem)
        lines: list[str] = []
        skipped = header = 0

        def of(lines: list[str]) -> str:
            with located(path, skipped):
                data = problem.parse(path, lines, reading, problem, labelled)
                return text(data, header and header - len(lines))

        for block in files.stream_lines(path, reading.encoding, problem.PIECE):
            if lines:
                reading = problem.settled(lines, reading)
                first, last = problem.examples_in(lines, reading)
                if first < last:
                    yield of(lines[:last])
                    skipped, header = skipped + last - first, first
                    del lines[first:last]
            lines += block
        yield of(lines)
