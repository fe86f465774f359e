/** Reading the scene's one list of metrics. */

import type { Overlay, Reading, Scale, Scene } from "./scene";

/** Python writes inf and NaN as this. */
const HUGE = 1e308;

const known = new WeakMap<Overlay, Map<number, Reading>>();

/** By node. */
export function readings(overlay: Overlay): Map<number, Reading> {
  let found = known.get(overlay);
  if (found) return found;
  found = new Map();
  for (const [nodes, , text, number] of overlay.levels) {
    for (const node of nodes) found.set(node, { number, text });
  }
  known.set(overlay, found);
  return found;
}

/** Those that have numbers, with the user's own if `shown` is that. */
export function metrics({ overlays }: Scene, shown?: Overlay): Overlay[] {
  const all = new Set([...Object.values(overlays), ...(shown ? [shown] : [])]);
  return [...all].filter(({ levels }) => levels.length);
}

export function isOnScale({ number }: Reading): boolean {
  return Math.abs(number) < HUGE;
}

/** A number that the viewer made itself, such as a tick's. */
export function amount(number: number, { suffixes, base, factor, least = 0 }: Scale): string {
  if (number && Math.abs(number) < least) return Number(number.toPrecision(3)).toExponential();
  let [size, power] = [number * factor, 0];
  for (; Math.abs(size) >= base - 0.5 && power + 1 < suffixes.length; power++) size /= base;
  const rounded = Number(size.toPrecision(3));
  const isExtreme = rounded && !(Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e5);
  const digits = isExtreme ? rounded.toExponential().replace("+", "") : String(rounded);
  return digits.replace(/^-/, "−") + suffixes[power];
}
