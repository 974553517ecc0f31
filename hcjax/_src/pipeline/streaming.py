"""Prediction for input of any size, a piece at a time."""

from collections.abc import Iterator

from hcjax._src.core.errors import LineError
from hcjax._src.data import files
from hcjax._src.pipeline.predictor import Predictor
from hcjax._src.pipeline.problem import TextProblem
from hcjax._src.pipeline.reading import Reading


def predict(
    model: Predictor, path: str, reading: Reading, output: str | None, writes: bool
) -> None:
    """Writes the input back with its predictions, if this host `writes`."""
    problem = model.problem
    if isinstance(problem, TextProblem) and not files.is_archive(path):
        files.check_spared(output, [path])
        texts = _texts(model, problem, path, reading)
        if writes:
            files.write_texts(output, texts)
        for _ in texts:  # another host does its share all the same
            pass
        return
    data = problem.read(path, reading, problem, labelled=False)
    data.check_output(output)
    for piece in problem.pieces(data):
        predictions = model.predict(piece)
        if writes:
            piece.write(predictions, output)


def _texts(
    model: Predictor, problem: TextProblem, path: str, reading: Reading
) -> Iterator[str]:
    """Each piece is read as a file of its own, under the first one's header."""
    lines: list[str] = []
    skipped = header = 0  # lines that are done with, and those that were written before

    def filled(lines: list[str]) -> str:
        try:
            data = problem.parse(path, lines, reading, problem, labelled=False)
            text = data.filled(model.predict(data))
        except LineError as error:
            raise LineError(error.index + skipped, error.cause, path) from None
        # A header may have grown, but a table's rows keep their lines.
        return (
            "\n".join(text.split("\n")[header - len(lines) - 1 :]) if header else text
        )

    for block in files.stream_lines(path, reading.encoding, problem.PIECE):
        if lines:
            reading = problem.settled(lines, reading)
            first, last = problem.examples_in(lines, reading)
            if first < last:
                yield filled(lines[:last])
                skipped, header, lines[first:last] = skipped + last - first, first, []
        lines += block
    yield filled(lines)
