/** Save what the viewer draws as a file that needs no style sheet. */

import { clamp, html, svg, withCommas } from "./dom";
import type { Drawing } from "./drawing";
import type { Rect } from "./geometry";
import { settle } from "./motion";

const KEPT_STYLES = [
  ...["fill", "fill-opacity", "opacity", "paint-order", "text-anchor", "white-space"],
  ...["stroke", "stroke-width", "stroke-dasharray", "stroke-linejoin"],
  ...["font-family", "font-size", "font-weight"],
];
/** Within what every browser's canvas can hold. */
const LONGEST_SIDE = 16_000;
const MOST_PIXELS = 16_000_000;
/** No side of a part is longer, so that it fits a canvas at full size. */
const LONGEST_PART = 3900;
const MARGIN = 8;

export const LEGEND = { width: 260, height: 64 };

export type Format = "svg" | "png";

interface Size {
  width: number;
  height: number;
}

interface Figure {
  drawing: Drawing;
  /** Goes below the drawing. */
  legend?: SVGGElement;
  bounds: Rect;
  /** The part that is on screen. */
  view: Rect;
  paper: string;
}

/** Text is never shrunk. Returns what to tell the user, if only a part could be saved. */
export async function save(figure: Figure, name: string, format: Format): Promise<string> {
  const { drawing, bounds, view } = figure;
  const isWhole = format === "svg" || sharpness(paperSize(bounds, figure)) >= 1;
  const part = isWhole ? bounds : inSight(bounds, view);
  drawing.update(false, isWhole ? undefined : { view: part, scale: 1 });
  const size = paperSize(part, figure);
  const text = new XMLSerializer().serializeToString(picture(figure, part, size));
  const blob =
    format === "svg" ? new Blob([text], { type: "image/svg+xml" }) : await raster(text, size);
  const href = URL.createObjectURL(blob);
  html("a", { href, download: `${name}${isWhole ? "" : "-part"}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  if (isWhole) return "";
  const which = Math.max(part.width, part.height) < LONGEST_PART ? "" : "the middle of ";
  const whole = [bounds.width, bounds.height].map(Math.ceil).map(withCommas).join("×");
  return `Saved ${which}the part in sight: ${whole} px is too large for a PNG. SVG holds it all.`;
}

function paperSize({ width, height }: Size, { legend }: Figure): Size {
  return {
    width: Math.ceil(Math.max(width, legend ? LEGEND.width : 0) + 2 * MARGIN),
    height: Math.ceil(height + (legend ? LEGEND.height : 0) + 2 * MARGIN),
  };
}

/** Pixels of a PNG for each of the picture's. */
function sharpness({ width, height }: Size): number {
  return Math.min(
    2,
    LONGEST_SIDE / Math.max(width, height),
    Math.sqrt(MOST_PIXELS / width / height),
  );
}

function inSight(bounds: Rect, view: Rect): Rect {
  const span = (start: number, length: number, end: number) => {
    const [low, high] = [clamp(start, 0, end), clamp(start + length, 0, end)];
    const kept = Math.min(high - low, LONGEST_PART);
    return [(low + high - kept) / 2, kept];
  };
  const [x, width] = span(view.x, view.width, bounds.width);
  const [y, height] = span(view.y, view.height, bounds.height);
  return { x, y, width, height };
}

function picture({ drawing, legend, paper }: Figure, part: Rect, size: Size): SVGElement {
  const copy = styledCopy(drawing.element);
  copy.setAttribute("transform", `translate(${MARGIN - part.x} ${MARGIN - part.y})`);
  if (legend) {
    // Its own paper hides what lies below the part.
    legend.prepend(svg("rect", { ...size, x: -MARGIN, fill: paper }));
    legend.setAttribute("transform", `translate(${part.x} ${part.y + part.height + MARGIN})`);
    copy.append(legend);
  }
  const viewBox = `0 0 ${size.width} ${size.height}`;
  return svg("svg", { ...size, viewBox }, svg("rect", { ...size, fill: paper }), copy);
}

function styledCopy(drawing: SVGGElement): SVGGElement {
  settle(drawing);
  const copy = drawing.cloneNode(true) as SVGGElement;
  const copies = [copy, ...copy.querySelectorAll("*")];
  [drawing, ...drawing.querySelectorAll("*")].forEach((original, i) => {
    const style = getComputedStyle(original);
    const inherited = i ? getComputedStyle(original.parentNode as Element) : undefined;
    const own = KEPT_STYLES.map((key) => [key, style.getPropertyValue(key)]).filter(
      ([key, value]) => key === "opacity" || value !== inherited?.getPropertyValue(key),
    );
    copies[i].setAttribute("style", own.map((pair) => pair.join(":")).join(";"));
    for (const name of ["class", "tabindex", "role"]) copies[i].removeAttribute(name);
  });
  return copy;
}

async function raster(text: string, size: Size): Promise<Blob> {
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const scale = sharpness(size);
  const canvas = new OffscreenCanvas(Math.ceil(size.width * scale), Math.ceil(size.height * scale));
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
