"""Sparse matrices as text: Matrix Market, svmlight and CLUTO."""

import io
from bisect import bisect_left
from typing import Any

import numpy as np

from gpu_dfrb.data import arrow
from gpu_dfrb.data.matrices import check_shape
from gpu_dfrb.errors import InputError
from gpu_dfrb.io.sources import Source, reading
from gpu_dfrb.io.words import split_words


def read_matrix_market(source: Source) -> Any:
    from scipy.io import mminfo, mmread

    name, data = source.name, source.data
    if not data.startswith(b"%%MatrixMarket") or b"\r" in data[:200]:
        data = source.text.encode()
    if not data.endswith(b"\n"):
        data += b"\n"
    with reading(name, "a Matrix Market file"):
        n_rows, n_columns, n_entries, *_ = mminfo(io.BytesIO(data))
        if n_entries > len(data):
            raise ValueError(f"its size line claims {n_entries:,} entries in {len(data):,} bytes")
        check_shape(name, (n_rows, n_columns), n_entries)
        try:
            return mmread(io.BytesIO(data), spmatrix=False)
        except ValueError as error:
            if "Line" in str(error):
                raise
            n_lines = data.rstrip().count(b"\n") + 1
            raise ValueError(f"{error} It ends at line {n_lines:,}") from None


def read_svmlight(name: str, text: str) -> Any:
    from sklearn.datasets import load_svmlight_file

    def load(lines: str) -> Any:
        return load_svmlight_file(io.BytesIO(lines.encode()), multilabel=True)[0]

    def fails(n_lines: int) -> bool:
        try:
            load("\n".join(lines[:n_lines]))
        except (ValueError, OverflowError):
            return True
        return False

    try:
        return load(text)
    except (ValueError, OverflowError) as error:
        lines = text.split("\n")
        line = bisect_left(range(len(lines) + 1), True, key=fails)
        raise InputError(
            f"{name}, line {line}, is not svmlight: {error}. Mend it or save it again."
        ) from None


def read_cluto(name: str, text: str) -> Any:
    """``rows columns entries``, then a line of ``column value`` pairs for each row, from column 1.

    Without ``entries``, each line is a dense row.
    """
    from scipy.sparse import csr_array

    words = split_words(text, keep_blank=True)

    def fault(line: int, problem: str) -> InputError:
        return InputError(f"{name}, line {line + 1}: {problem}. Mend it, or save the matrix again.")

    def line_of(word: int) -> int:
        return int(words.starts.searchsorted(word, "right")) - 1

    numbers, bad = arrow.to_floats(words.words)
    if bad is not None:
        raise fault(line_of(bad), f"{words.words[bad].as_py()!r} is not a number")
    head, lengths = numbers[: words.starts[1]], words.lengths[1:]
    if (
        len(head) not in (2, 3)
        or not (np.isfinite(head) & (head >= 0) & (head == np.floor(head))).all()
    ):
        raise fault(0, "CLUTO's format begins with the numbers of rows, columns and entries")
    n_rows, n_columns, *declared = map(int, head)
    body = numbers[len(head) :]
    check_shape(name, (n_rows, n_columns), len(body))
    if lengths[n_rows:].any():
        raise fault(
            n_rows + 1 + int(np.flatnonzero(lengths[n_rows:])[0]),
            f"line 1 declares only {n_rows:,} rows",
        )
    if (odd := lengths % 2 == 1 if declared else lengths[:n_rows] != n_columns).any():
        raise fault(int(odd.argmax()) + 1, "a column has no value, as if the line were cut off")
    if len(body) != (2 * declared[0] if declared else n_rows * n_columns):
        found = len(body) // (2 if declared else 1)
        raise fault(
            len(lengths), f"the file ends after {found:,} entries, not the number in line 1"
        )
    if not declared:
        return body.reshape(n_rows, n_columns)
    columns = body[::2]
    outside = ~((columns >= 1) & (columns <= n_columns) & (columns == np.floor(columns)))
    if outside.any():
        entry = int(outside.argmax())
        raise fault(
            line_of(3 + 2 * entry), f"{columns[entry]:g} is not a column from 1 to {n_columns:,}"
        )
    indptr = np.full(n_rows + 1, len(columns))  # Editors drop the blank lines of empty last rows.
    indptr[: len(lengths) + 1] = (words.starts[1:][: n_rows + 1] - 3) // 2
    return csr_array((body[1::2].copy(), columns.astype(np.int32) - 1, indptr), (n_rows, n_columns))
