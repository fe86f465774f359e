/** The vertical axis of a chart. */

export interface Axis {
  ticks: number[];
  /** From 0 at the bottom to 1 at the top. */
  place(number: number): number;
}

const MOST_TICKS = 4;
/** As for an overlay's colours. */
const LOGARITHMIC_SPAN = 50;

export function axis(numbers: number[], mayBeLogarithmic: boolean, base: number): Axis {
  const low = numbers.reduce((a, b) => Math.min(a, b), Infinity);
  const high = numbers.reduce((a, b) => Math.max(a, b), -Infinity);
  if (mayBeLogarithmic && low > 0 && high > LOGARITHMIC_SPAN * low) return logarithmic(low, high);
  return linear(Math.min(0, low), Math.max(0, high), base);
}

function logarithmic(low: number, high: number): Axis {
  const [bottom, top] = [Math.floor(Math.log10(low)), Math.log10(high)];
  const step = Math.ceil((top - bottom) / (MOST_TICKS + 1));
  return {
    ticks: multiples(0, top - bottom, step).map((power) => 10 ** (bottom + power)),
    place: (number) => (Math.log10(number) - bottom) / (top - bottom),
  };
}

/** Ticks are round in the unit that they are written in, whose suffixes go by `base`. */
function linear(low: number, high: number, base: number): Axis {
  const span = high - low || 1;
  const unit = base ** Math.max(0, Math.floor(Math.log(span) / Math.log(base)));
  const rough = span / unit / MOST_TICKS;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = unit * decade * ([1, 2, 5].find((each) => each * decade >= rough) ?? 10);
  return { ticks: multiples(low, high, step), place: (number) => (number - low) / span };
}

function multiples(low: number, high: number, step: number): number[] {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}
