"""Says in one line why an attempt failed, and whether another could go better."""

import re

from csj_ray.errors import UserError
from csj_ray.retries import StorageRefusal

LONGEST = 400  # characters of a line that is quoted
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")
_OUT_OF_MEMORY = re.compile(r"(CUDA|HIP)( error:)? out of memory|_STATUS_ALLOC_FAILED")
_LASTING = (
    *(UserError, StorageRefusal, PermissionError, NotImplementedError, RecursionError),
    *(ArithmeticError, AssertionError, AttributeError, ImportError, LookupError, NameError),
    *(SyntaxError, TypeError, ValueError),
)
# torch raises a RuntimeError for these mistakes, as it does for a lost peer.
_LASTING_IN_TORCH = re.compile(
    r"must match the size|cannot be multiplied|invalid for input of size|size mismatch|"
    r"expected scalar type|should be the same|expected input\[|no kernel image|device-side assert"
    r" triggered"
)


class Failure(Exception):
    """Crosses from a worker to the driver, as not every exception can."""

    def __init__(self, message: str, may_retry: bool, details: str = "") -> None:
        super().__init__(message, may_retry, details)
        self.message, self.may_retry, self.details = message, may_retry, details

    def __str__(self) -> str:
        return f"{self.message}\n{self.details}".strip()


def explain(error: BaseException, smaller: str, place: str = "") -> Failure:
    """`smaller` is the setting that would save GPU memory, and `place` where it happened."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, UserError):
        return Failure(one_line(error), False)
    root = _root(error)
    if _OUT_OF_MEMORY.search(str(root)):
        text, may_retry = f"The GPU ran out of memory; lower {smaller}.", False
    else:
        text = one_line(root)
        text = text if isinstance(root, OSError | UserError) else f"{type(root).__name__}: {text}"
        may_retry = not isinstance(root, _LASTING) and not _LASTING_IN_TORCH.search(str(root))
    return Failure(f"{place}: {text}" if place else text, may_retry)


def one_line(error: BaseException) -> str:
    """A long message's first and last lines: CUDA gives the cause in one, and NCCL in the other."""
    lines = [line.strip() for line in without_escapes(str(_root(error))).splitlines()]
    lines = [line[:LONGEST] for line in lines if line]
    return " ... ".join(lines[:1] + lines[1:][-1:])


def without_escapes(text: str) -> str:
    return _ESCAPES.sub("", text)


def _root(error: BaseException) -> BaseException:
    """Ray wraps a task's exception in one whose message is a whole traceback."""
    while True:
        is_rays = any(kind.__name__ == "RayTaskError" for kind in type(error).__mro__)
        inner = getattr(error, "cause", None) if is_rays else None
        if not isinstance(inner, BaseException):
            return error
        error = inner
