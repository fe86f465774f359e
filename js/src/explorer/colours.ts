/** From values to colours, as `nbviz/tensors/cards/colors.py` does it. */

import { html } from "../dom";
import { brief } from "./numbers";
import { type Cells, cellCount, level, range, type Slice } from "./tensor";

const HALF = 15;
const RAMP = 2 * HALF + 1;
const OFF_SCALE = ["below the scale", "above the scale", "NaN", "+inf", "−inf", "no value"];
const [UNDER, OVER, NAN, POSINF, NEGINF, BLANK] = OFF_SCALE.map((_, at) => RAMP + at);

export type Scale = [low: number, high: number];

function colour(value: number, low: number, high: number): number {
  if (value >= low && value <= high) {
    if (low < 0 && high > 0) return Math.round(HALF + HALF * (value / Math.max(-low, high)));
    return Math.round((low < 0 ? 0 : HALF) + HALF * ((value - low) / (high - low) || 0));
  }
  if (Number.isFinite(value)) return value < low ? UNDER : OVER;
  return value > 0 ? POSINF : value < 0 ? NEGINF : NAN;
}

export function fitScale(cells: Cells): Scale {
  let [low, high] = [Infinity, -Infinity];
  for (let at = 0; at < cells.values.length; at++) {
    const value = level(cells, at);
    if (!Number.isFinite(value) || cells.blank?.[at]) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  if (low > high) return [0, 0];
  return low < high ? [low, high] : [Math.min(low, 0), Math.max(high, 0)];
}

/** Give each cell a pixel. Returns which colours were used. */
export function paint(
  canvas: HTMLCanvasElement,
  { spans }: Slice,
  cells: Cells,
  [low, high]: Scale,
  palette: Uint8Array,
): Uint8Array {
  [canvas.height, canvas.width] = spans.map(cellCount);
  const image = new ImageData(canvas.width, canvas.height);
  const [pixels, colours] = [new Uint32Array(image.data.buffer), new Uint32Array(palette.buffer)];
  const used = new Uint8Array(colours.length);
  for (let at = 0; at < pixels.length; at++) {
    const own = cells.blank?.[at] ? BLANK : colour(level(cells, at), low, high);
    pixels[at] = colours[own];
    used[own] = 1;
  }
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return used;
}

export function legend([low, high]: Scale, palette: Uint8Array, used: Uint8Array): Node[] {
  const css = (own: number) =>
    `rgb(${palette.slice(4 * own, 4 * own + 3).join(" ")}/${palette[4 * own + 3] / 255})`;
  const stop = (at: number) =>
    css(colour(Math.min(high, low + at * (high / RAMP - low / RAMP)), low, high));
  const ramp = `width:100px;background:linear-gradient(90deg,${range(RAMP + 1).map(stop)})`;
  const bar = html("i", { style: ramp });
  return [
    html("span", {}, brief(low, low, high), bar, brief(high, low, high)),
    ...OFF_SCALE.flatMap((name, at) =>
      used[RAMP + at]
        ? html("span", {}, html("i", { style: `background:${css(RAMP + at)}` }), name)
        : [],
    ),
  ];
}
