"""Failures that a user can mend, and notes on results that did not fail. Each message names the file and the cause."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class DrnError(Exception):
    """Something failed, faulty data included. The command line exits with 1."""


class UsageError(DrnError):
    """The request itself is wrong. The command line exits with 2."""


class MissingExtraError(DrnError):
    """The job needs an optional dependency."""

    def __init__(self, job: str, extra: str) -> None:
        super().__init__(
            f"{job} needs the '{extra}' extra, drncli[{extra}]: run pip install \".[{extra}]\" in the drn source folder"
        )


class DrnWarning(UserWarning):
    """A note that the command line would print."""


def public(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Raise `UsageError` for a call that does not fit the signature."""
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise UsageError(f"{function.__qualname__}: {error}") from None
        return function(*args, **kwargs)

    return checked


def cause(error: BaseException) -> str:
    """A library's exception as one line for a person."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0]


def some(items: Sequence[object], most: int = 5) -> str:
    """The first few of a list that may be long, one a line."""
    lines = [f"\n  {item}" for item in items[:most]]
    if len(items) > most:
        lines.append(f"\n  and {len(items) - most} more")
    return "".join(lines)
