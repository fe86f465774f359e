/** One series over the steps. */

import { Chart, type ChartPoint } from "../chart";
import { withCommas } from "../dom";
import {
  MISSING,
  type Period,
  type Run,
  seriesTitle,
  stepName,
  unitOf,
  valueAt,
  valueText,
} from "./run";

const FLOAT16 = { number: 65504, text: "float16 overflows at 65,504" };
const HUGE = 1e308;
const TICKS = 5;

export function curve(run: Run, period: Period, series: number, go: (at: number) => void): Chart {
  const [name, metric, dtype] = run.series[series];
  const { first, last } = period;
  const span = last[last.length - 1] - first[0] + 1;
  const decade = 10 ** Math.floor(Math.log10(Math.max(1, span / TICKS)));
  const pitch = decade * ([1, 2, 5].find((each) => each * decade * TICKS >= span) ?? 10);
  const values = Array.from(first, (_, column) => valueAt(period, series, column));
  const points = values.map((value, column): ChartPoint => {
    const round = Math.ceil(first[column] / pitch) * pitch;
    const number = Number.isFinite(value) ? value : HUGE;
    return {
      name: `at ${stepName(period, column)} · ${seriesTitle(name, metric)}`,
      tick: round <= last[column] ? withCommas(round) : undefined,
      line: value === MISSING ? undefined : { number, text: valueText(value, metric) },
      go: () => go(column),
    };
  });
  const isNear = dtype === "float16" && values.some((value) => !(value < FLOAT16.number / 100));
  const caption = seriesTitle(name, metric);
  const limit = isNear && metric === "activation" ? FLOAT16 : undefined;
  return new Chart(points, unitOf(metric), caption, limit, true);
}
