"""Optional dependencies, imported when a feature first needs them."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which of the package's extras provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'This needs {module.partition(".")[0]}. Run pip install ".[{extra}]" in the cvxreg source folder.'
        ) from error
