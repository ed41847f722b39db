"""How much data is too much."""

from cvxreg.base.memory import available_memory

MAX_VALUES = 2_000_000_000
SINGLE_PRECISION_FROM = 2**25  # genotype calls. A genome of 504 x 55,067 is just short of it, and takes 1 GB in double.
_BYTES_PER_VALUE = 32  # as float64: the data, its standardised copy, and a fit's working memory
_BYTES_PER_CALL = 12  # the same three as float32
_BYTES_PER_ROW = 800  # a row's label, and its slacks and multipliers in the solver; measured on narrow tables


class TooLargeError(ValueError):
    """The data is past the size limit or the available memory."""


def check_size(rows: float, values: float, *, characters: float = 0, single: bool = False) -> None:
    """Refuse data that is past the limit, or could not be read and fitted in the memory that is left.

    `values` is rows x columns, `characters` is the length of the text that is held while they are read, and `single`
    says that they are genotype calls in single precision.
    """
    if values > MAX_VALUES:
        raise TooLargeError(f"The data holds about {values:,.0f} values, and the limit is {MAX_VALUES:,}.")
    needed = rows * _BYTES_PER_ROW + values * (_BYTES_PER_CALL if single else _BYTES_PER_VALUE) + characters
    if needed > (free := available_memory()):
        raise TooLargeError(
            f"The data holds about {values:,.0f} values and needs {needed / 1e9:.1f} GB of memory, but "
            f"{free / 1e9:.1f} GB is available. Use fewer rows or columns."
        )
