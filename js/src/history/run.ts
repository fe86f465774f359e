/** A watched run, as `nbviz/scene/timeline.py` describes it. */

import { withCommas } from "../dom";
import { readFrame } from "../frames";
import { amount } from "../metrics";
import type { Scale } from "../scene";
import { gunzip } from "../zipped";

/** Each column is one step, or the largest of each series from its `first` step to its `last`. */
export interface Period {
  label: string;
  first: Float64Array;
  last: Float64Array;
  /** The two bytes of each number's code, series after series. */
  high: Uint8Array;
  low: Uint8Array;
  /** The user's own, by series. They may be negative. */
  numbers: Record<number, Float64Array>;
}

export interface Run {
  title: string;
  subtitle: string;
  series: [name: string, metric: string, dtype: string][];
  /** The whole run, and if its steps are merged, a close-up. */
  periods: Period[];
  findings: [isFault: boolean, message: string, step: number, name: string, metric: string][];
}

export const METRICS: Record<string, string> = {
  activation: "largest magnitude of the output",
  rms: "RMS of the output",
  zeros: "share of zeros in the output",
  gradient: "norm of the gradient",
  weight: "norm of the weight",
  update: "size of the update over that of the weight, from a sample",
};

/** Not recorded. It gives way to any number in a maximum. */
export const MISSING = -Infinity;
const CODES_PER_OCTAVE = 256;
const SPECIAL: Record<number, number> = { 0: MISSING, 1: 0, 65534: Infinity, 65535: Number.NaN };

export async function unpackRun(base64: string): Promise<Run> {
  return readFrame(new Uint8Array(await gunzip(base64).arrayBuffer()));
}

export function valueAt(period: Period, series: number, column: number): number {
  const own = period.numbers[series];
  if (own) return own[column];
  const at = series * period.first.length + column;
  const code = period.high[at] * 256 + period.low[at];
  return code < 2 || code > 65533 ? SPECIAL[code] : 2 ** (code / CODES_PER_OCTAVE - 128);
}

export function seriesOf(run: Run, metric: string): number[] {
  return run.series.flatMap((series, at) => (series[1] === metric ? at : []));
}

/** The column that holds a step, or else the nearest before it. */
export function columnOf({ first }: Period, step: number): number {
  const after = first.findIndex((each) => each > step);
  return after < 0 ? first.length - 1 : Math.max(0, after - 1);
}

export function stepName({ first, last }: Period, column: number): string {
  const [from, to] = [first[column], last[column]].map(withCommas);
  return from === to ? `step ${from}` : `steps ${from}–${to}`;
}

export function shownName(name: string): string {
  return name || "(model)";
}

export function seriesTitle(name: string, metric: string): string {
  return [shownName(name), METRICS[metric]].filter(Boolean).join(": ");
}

export function unitOf(metric: string): Scale {
  const isShare = metric === "zeros";
  return { suffixes: [isShare ? "%" : ""], base: 1000, factor: isShare ? 100 : 1 };
}

export function valueText(value: number, metric: string): string {
  if (Number.isFinite(value)) return amount(value, unitOf(metric));
  return value === MISSING ? "not recorded" : value > 0 ? "inf" : "NaN";
}
