/** One scale for a metric, over all steps and layers, shared by the map and the graph. */

import { overlays } from "../../../nbviz/scene/look.json";
import type { Overlay, Scene } from "../scene";
import { METRICS, MISSING, type Period, stepName, valueAt, valueText } from "./run";

/** As for any overlay, so that the text on a box stays readable. */
const STRONGEST_ON_A_BOX = 0.6;
const OFF_SCALE_ON_A_BOX = 0.3;
const HUGE = 1e308;

export class Colours {
  private readonly low: number = 0;
  private readonly high: number = 1;
  private readonly isShare: boolean;

  constructor(
    readonly period: Period,
    readonly metric: string,
    /** The series of that metric, in running order. */
    readonly rows: number[],
  ) {
    this.isShare = metric === "zeros";
    if (this.isShare) return;
    const all = Float32Array.from(
      rows.flatMap((row) => Array.from(period.first, (_, at) => valueAt(period, row, at))),
    );
    const sorted = all.filter((value) => value > 0 && value < Infinity).sort();
    // A few values of rounding noise must not take up the scale. The top is kept, for spikes.
    this.low = sorted[Math.floor(0.02 * sorted.length)] ?? 1;
    this.high = sorted.at(-1) ?? 1;
  }

  /** A colour, and its strength from 0 to 1. */
  tint(value: number): [colour: string, strength: number] {
    if (value === MISSING) return [overlays.heat, 0];
    if (!Number.isFinite(value)) return [overlays.nonfinite, 0.8];
    if (value === 0 && !this.isShare) return [overlays.zero, 0.4];
    const span = Math.log(this.high / this.low) || 1;
    const share = this.isShare ? value : Math.max(0, Math.log(value / this.low) / span);
    return [overlays.heat, 0.06 + 0.94 * Math.min(1, share)];
  }

  /** A box without a number of its own has the largest within it. */
  overlay({ nodes }: Scene, boxesOf: (series: number) => number[], column: number): Overlay {
    const { period, metric } = this;
    const numbers = new Float64Array(nodes.length).fill(MISSING);
    for (const row of this.rows) {
      for (const box of boxesOf(row))
        numbers[box] = Math.max(numbers[box], valueAt(period, row, column));
    }
    for (let box = nodes.length - 1; box > 0; box--) {
      if (numbers[box] !== MISSING) continue;
      for (const child of nodes[box].children ?? [])
        numbers[box] = Math.max(numbers[box], numbers[child]);
    }
    const levels = Array.from(numbers).flatMap((value, box): Overlay["levels"] => {
      if (value === MISSING) return [];
      const [colour, strength] = this.tint(value);
      const opacity = colour === overlays.heat ? STRONGEST_ON_A_BOX * strength : OFF_SCALE_ON_A_BOX;
      const rank = Number.isFinite(value) ? value : HUGE;
      return [[[box], [colour, opacity], valueText(value, metric), rank]];
    });
    const meanings: Overlay["swatches"] = [
      [overlays.zero, "exactly 0"],
      [overlays.nonfinite, "NaN or inf"],
    ];
    return {
      label: `${metric} by step`,
      unit: this.isShare ? "share" : "number",
      title: `At ${stepName(period, column)}: ${METRICS[metric].split(",")[0]}`,
      bounds: [valueText(this.low, metric), valueText(this.high, metric)],
      swatches: meanings.filter(([colour]) => levels.some(([, [used]]) => used === colour)),
      zeros: [overlays.zero, "", []],
      levels,
    };
  }
}
