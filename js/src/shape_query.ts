/** A search for a shape, in the ways that it is drawn here and printed by frameworks. */

import type { Value } from "./scene";

export enum Match {
  none,
  part,
  whole,
}

const UNKNOWN = new Set(["?", "-1", "none", "null"]);
const BRACKETS = /^(?:torch\.size|tensorshape)?[[(]+(.*?),?[\])]*$/;

/** `x` may part two sizes or be a letter of one, so all separators become `x`. */
function plain(text: string): string {
  return text.toLowerCase().replace(/\s/g, "").replace(/[,×*]/g, "x").replaceAll("−", "-");
}

/** A symbol is drawn by its beginning, and frameworks print it as unknown. */
function spells(typed: string, size: string): boolean {
  if (typed === size) return true;
  if (/^\d+$/.test(size)) return false;
  return (
    UNKNOWN.has(typed) || (/^[a-z_]+$/.test(typed) && size.replace(/^_+/, "").startsWith(typed))
  );
}

/** The most leading sizes that `typed` spells with nothing left over, or 0. */
function spelled(typed: string, sizes: string[]): number {
  if (!sizes.length) return 0;
  let most = spells(typed, sizes[0]) ? 1 : 0;
  for (let x = typed.indexOf("x"); x >= 0; x = typed.indexOf("x", x + 1)) {
    const rest = spells(typed.slice(0, x), sizes[0]) && spelled(typed.slice(x + 1), sizes.slice(1));
    if (rest) most = Math.max(most, 1 + rest);
  }
  return most;
}

/** `16x768` is any run of whole sizes, and `[16, 768]` all of a shape. A dtype may come first. */
export function matchShape(query: string, { dtype, shape, brief }: Value): Match {
  if (shape === undefined) return Match.none;
  const prefix = dtype?.toLowerCase() ?? "";
  const text = query.startsWith(prefix) ? query.slice(prefix.length).trim() : query;
  const bracketed = BRACKETS.exec(text)?.[1];
  const typed = plain(bracketed === "" ? "scalar" : (bracketed ?? text));
  if (typed && [shape, brief].some((drawn) => drawn && plain(drawn) === typed)) return Match.whole;
  if (shape === "scalar") return Match.none;
  const sizes = shape.split("×").map(plain);
  if (spelled(typed, sizes) === sizes.length) return Match.whole;
  const isRun = bracketed === undefined && sizes.some((_, at) => spelled(typed, sizes.slice(at)));
  return isRun ? Match.part : Match.none;
}
