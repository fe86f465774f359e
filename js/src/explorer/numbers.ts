/** Numbers as text. One that is not exact says so. */

import type { Cells, Numbers, Statistics, Tensor } from "./tensor";

const signed = (text: string) => text.replace("Infinity", "inf").replace(/^-/, "−");

/** The shortest text that reads back as the same number. */
function exact(values: Numbers, at: number): string {
  const value = values[at];
  if (Object.is(value, -0)) return "−0";
  if (typeof value === "bigint" || Number.isSafeInteger(value)) return signed(`${value}`);
  let shortest = value;
  for (let digits = 9; digits && values instanceof Float32Array; digits--) {
    const shorter = Number(value.toPrecision(digits));
    if (Math.fround(shorter) === value) shortest = shorter;
  }
  // Zeros that only fill up a large number would pass for its digits.
  return signed(Math.abs(value) < 2 ** 53 ? `${shortest}` : shortest.toExponential());
}

export function cellText(tensor: Tensor, { values, imaginary, blank }: Cells, at: number): string {
  if (blank?.[at]) return "masked or not read";
  if (tensor.dtype === "bool") return values[at] ? "True" : "False";
  const other = imaginary ? `+${exact(imaginary, at)}j`.replace("+−", "−") : "";
  const what = tensor.dtype.includes("complex") && !imaginary ? "magnitude " : "";
  return `${what}${tensor.isRounded ? "≈" : ""}${exact(values, at)}${other}`;
}

/** With enough digits to tell apart the values from `low` to `high`. */
export function brief(value: number, low: number, high: number): string {
  const more = Math.floor(Math.log10(Math.max(-low, high) / (high - low)));
  const short = Number(value.toPrecision(more > 0 && high > low ? Math.min(17, 3 + more) : 3));
  const size = Math.abs(short);
  const text = size >= 1e6 || (size && size < 1e-4) ? short.toExponential() : `${short}`;
  if (Number.isInteger(value) && size < 1e9) return signed(`${value}`);
  return `${short === value && size < 2 ** 53 ? "" : "≈"}${signed(text)}`;
}

export function statisticsText({ min, max, mean, nan, inf }: Statistics): string {
  const figures = Object.entries({ min, max, mean }).map(
    ([name, value]) => value !== null && `${name} ${brief(value, min ?? 0, max ?? 0)}`,
  );
  return [...figures, nan && `${nan} NaN`, inf && `${inf} inf`].filter(Boolean).join(" · ");
}
