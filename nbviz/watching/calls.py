"""The calls of the model in the step in progress, kept so that one can be replayed."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from nbviz.watching.arrays import Reading

MOST_BYTES = 256 * 2**20
"""Of inputs and of gradients at the outputs. Past it, the oldest calls cannot be replayed."""
MOST_READINGS = 100_000
"""A loop that never steps, such as an evaluation with gradients on, must not fill the device."""


@dataclass(eq=False)
class ModuleCall:
    """An outermost call: the model's, or that of a module which the loop calls itself."""

    module: Any
    is_training: bool
    start: Any
    """The framework's record of the inputs and the state, or `None` once that is given up."""
    nbytes: int = 0
    readings: list[Reading] = field(default_factory=list)
    gradients: dict[int, Any] = field(default_factory=dict)
    """What came back to each output tensor, by its place. `None` if it was too large to keep."""
    is_compiled: bool = False


class Calls:
    def __init__(self) -> None:
        self._calls: deque[ModuleCall] = deque()
        self._holding: deque[ModuleCall] = deque()
        self._bytes = self._readings = 0

    def __bool__(self) -> bool:
        return bool(self._calls)

    def add(self, call: ModuleCall) -> None:
        self._calls.append(call)
        self._holding.append(call)
        self._readings += 1 + len(call.readings)
        while self._readings > MOST_READINGS and len(self._calls) > 1:
            dropped = self._calls.popleft()
            self._readings -= 1 + len(dropped.readings)
            if self._holding[0] is dropped:
                self._give_up_oldest()
        self._hold(call.nbytes)

    def add_gradient(self, call: ModuleCall, place: int, gradient: Any, nbytes: int) -> None:
        is_kept = call.start is not None and call.nbytes + nbytes <= MOST_BYTES
        call.gradients[place] = gradient if is_kept else None
        if is_kept:
            call.nbytes += nbytes
            self._hold(nbytes)

    def of_training(self) -> list[ModuleCall]:
        """Some loops train in evaluation mode, which a backward pass gives away."""
        return [call for call in self._calls if call.gradients or call.is_training]

    def all(self) -> list[ModuleCall]:
        return list(self._calls)

    def release(self) -> None:
        """The user's outputs may outlive the step, and their hooks hold the calls."""
        while self._holding:
            self._give_up_oldest()
        for call in self._calls:
            call.readings = []
        self._calls.clear()
        self._readings = 0

    def _hold(self, nbytes: int) -> None:
        self._bytes += nbytes
        while self._bytes > MOST_BYTES and len(self._holding) > 1:
            self._give_up_oldest()

    def _give_up_oldest(self) -> None:
        call = self._holding.popleft()
        self._bytes -= call.nbytes
        call.start, call.nbytes, call.gradients = None, 0, dict.fromkeys(call.gradients)
