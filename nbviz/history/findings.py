"""What went wrong over time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbviz.analysis.nan import find_nan
from nbviz.formatting import format_number
from nbviz.history.log import Log
from nbviz.history.records import BadStep, Floats, Steps
from nbviz.ir.finding import Finding, FindingKind

GROWTH = 100
GROWTH_BEFORE_A_FAULT = 10
SPIKE = 100
DEAD = 0.9
"""A share of zeros. It must also have risen by `DEAD_RISE`, since some outputs are sparse."""
DEAD_RISE = 0.25
VANISHED = 1e-6
LASTING = 5
"""So many of the latest rows must agree."""


@dataclass(frozen=True)
class StepFinding(Finding):
    """A finding about the series `name` and `metric`, which began at `step`."""

    step: int
    name: str
    metric: str


class _Curve(NamedTuple):
    """A series at the steps where it is finite, before the first bad one."""

    name: str
    metric: str
    first: Steps
    last: Steps
    values: Floats

    def finding(self, kind: FindingKind, at: int, message: str) -> StepFinding:
        return StepFinding(kind, message, None, None, int(self.first[at]), self.name, self.metric)

    @property
    def subject(self) -> str:
        what = "gradient" if self.metric == "gradient" else "output"
        return f"The {what} of {self.name or 'the model'}"


def findings_of(log: Log) -> list[StepFinding]:
    outputs, gradients = _curves(log, "activation"), _curves(log, "gradient")
    factor = GROWTH_BEFORE_A_FAULT if log.faults else GROWTH
    return [
        *_faults(log),
        *_growth(outputs, factor, "overflow"),
        *_growth(gradients, factor, "exploding-gradient"),
        *_vanished(gradients),
        *_dead(_curves(log, "zeros")),
        *_stopped(gradients),
        *_spike(outputs),
    ]


def _curves(log: Log, metric: str) -> list[_Curve]:
    first, last, values = log.rows
    end = np.searchsorted(last, log.faults[0].step) if log.faults else len(last)
    places, curves = log.of_metric(metric), []
    for place, column in zip(places, values[:end, places].T, strict=True):
        if len(at := np.flatnonzero(np.isfinite(column))) >= LASTING:
            curves.append(_Curve(log.series[place].name, metric, first[at], last[at], column[at]))
    return curves


def _faults(log: Log) -> Iterator[StepFinding]:
    """One for each session, since the other ranks only follow the first."""
    starts = [session.first_step for session in log.sessions]
    firsts: dict[int, BadStep] = {}
    for fault in log.faults:
        firsts.setdefault(sum(start <= fault.step for start in starts), fault)
    for fault in firsts.values():
        nan = find_nan(fault.program) if fault.program and fault.is_reproduced else None
        metric = {"weights": "weight", "backward": "gradient"}.get(fault.phase, "activation")
        op, var = (nan.op, nan.var) if nan else (None, None)
        yield StepFinding("nan", fault.message, op, var, fault.step, fault.name, metric)


def _growth(curves: list[_Curve], factor: float, kind: FindingKind) -> Iterator[StepFinding]:
    grown = [(curve, at) for curve in curves if (at := _onset(curve.values, factor)) is not None]
    if not grown:
        return
    # Noise moves each onset a little. Among those that began together, the cause runs first.
    start = min(curve.first[at] for curve, at in grown)
    slack = (max(curve.first[-1] for curve, _ in grown) - start) // 8
    curve, at = next((curve, at) for curve, at in grown if curve.first[at] <= start + slack)
    was, now = format_number(_usual(curve.values)), format_number(float(curve.values[-1]))
    among = f" It was among the first of {len(grown):,} that grew." if grown[1:] else ""
    yield curve.finding(
        kind,
        at,
        f"{curve.subject} began to grow at about step {curve.first[at]:,}, "
        f"from a usual {was} to {now} at step {curve.last[-1]:,}.{among}",
    )


def _usual(values: Floats) -> float:
    return float(np.quantile(values, 0.25))


def _onset(values: Floats, factor: float) -> int | None:
    """The row from which it stayed above its usual level, if it ended far above that."""
    if not values[-1] > factor * (usual := _usual(values)) or usual <= 0:
        return None
    if values[-1] < 3 * np.median(values[len(values) // 2 :]):  # It has settled since.
        return None
    noise = np.median(np.abs(np.diff(np.log(values[values > 0]))))
    level = usual * np.clip(np.exp(3 * noise), 1.25, factor / 2)
    return _since(values > level)


def _since(holds: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]) -> int:
    """The row from which it always holds."""
    return 0 if holds.all() else int(np.flatnonzero(~holds)[-1]) + 1


def _others(found: list[_Curve]) -> str:
    return f" The same goes for {len(found) - 1:,} more." if found[1:] else ""


def _dead(curves: list[_Curve]) -> Iterator[StepFinding]:
    def has_died(shares: Floats) -> bool:
        level = shares[-LASTING:].min()
        return bool(level == 1 or level >= max(DEAD, shares[0] + DEAD_RISE))

    if dead := [curve for curve in curves if has_died(curve.values)]:
        curve = min(dead, key=lambda each: each.first[_since(each.values >= DEAD)])
        at = _since(curve.values >= DEAD)
        before = f", up from {curve.values[0]:.0%}" if at else ""
        yield curve.finding(
            "dead",
            at,
            f"{curve.subject} is {curve.values[-1]:.0%} zeros{before}. It has been at least "
            f"{DEAD:.0%} since step {curve.first[at]:,}.{_others(dead)}",
        )


def _stopped(curves: list[_Curve]) -> Iterator[StepFinding]:
    if stopped := [curve for curve in curves if not curve.values[-LASTING:].any()]:
        curve = min(stopped, key=lambda each: each.first[_since(each.values == 0)])
        at = _since(curve.values == 0)
        message = f"{curve.subject} has been exactly 0 since step {curve.first[at]:,}."
        yield curve.finding("no-gradient", at, message + _others(stopped))


def _vanished(curves: list[_Curve]) -> Iterator[StepFinding]:
    """Beside the others, since all shrink as training converges; and unlike at the start, since
    some are only ever rounding noise, as that of a bias before a norm is."""
    largest = max((curve.values[-LASTING:].min() for curve in curves), default=0.0)
    vanished = [
        curve
        for curve in curves
        if 0 < curve.values[-LASTING:].max() < VANISHED * min(largest, 100 * curve.values[0])
    ]
    for curve in vanished[:1]:
        at = _since(curve.values < VANISHED * largest)
        was, now = (format_number(float(curve.values[each])) for each in (0, -1))
        yield curve.finding(
            "vanishing-gradient",
            at,
            f"{curve.subject} fell from {was} to {now}, while the largest is "
            f"{format_number(float(largest))}.{_others(vanished)}",
        )


def _spike(curves: list[_Curve]) -> Iterator[StepFinding]:
    for curve in curves:
        at = int(curve.values.argmax())
        before, after = curve.values[max(0, at - 50) : at], curve.values[at + 1 : at + 51]
        if len(before) and len(after):
            around = max(np.median(before), np.median(after))
            if curve.values[at] > SPIKE * around > 0:
                first, last = curve.first[at], curve.last[at]
                when = f"at step {first:,}" if first == last else f"in steps {first:,} to {last:,}"
                peak, usual = format_number(float(curve.values[at])), format_number(float(around))
                message = f"{curve.subject} reached {peak} {when}, against {usual} around it."
                yield curve.finding("outlier", at, message)
                return
