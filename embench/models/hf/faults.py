"""A local model's errors, as the failures of single items."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from embench.models.hf.inputs import Question
from embench.models.hf.translation import SIZE_ADVICE
from embench.types import Failure

T = TypeVar("T")


@dataclass(frozen=True)
class Fault:
    """An error that the model raised. It keeps no traceback, because that would keep the model's tensors in memory."""

    is_memory: bool
    cause: str

    def failure(self, question: Question) -> Failure:
        """The failure of a question that met this error alone."""
        error = f"out of memory on this item alone; {SIZE_ADVICE}" if self.is_memory else self.cause
        return Failure(question.request.id, error)


def out_of_memory(error: BaseException) -> bool:
    """Whether an error says that the device's memory or the machine's ran out."""
    return isinstance(error, MemoryError) or "out of memory" in str(error) or "can't allocate memory" in str(error)


def attempt(work: Callable[[], T]) -> T | Fault:
    """The result of some work of the model's, or the error that it raised."""
    try:
        return work()
    except (RuntimeError, MemoryError, ValueError, IndexError) as error:
        fault = Fault(out_of_memory(error), f"the model raised {type(error).__name__}: {str(error)[:300]}")
    gc.collect()
    torch.cuda.empty_cache()
    return fault


def not_finite(model: Any, question: Question) -> Failure:
    """The failure of a question whose logits were NaN or infinite."""
    dtype = str(model.dtype).removeprefix("torch.")
    advice = "check its weights" if dtype == "float32" else "try --dtype float32"
    if dtype == "float16":
        advice += " or --dtype bfloat16"
    return Failure(question.request.id, f"the model's logits were not finite (NaN or infinity) in {dtype}; {advice}")
