/** Save what the viewer draws as a file that needs no style sheet. */

import { html, svg } from "./dom";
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

export const LEGEND = { width: 260, height: 48 };

export type Format = "svg" | "png";

interface Figure {
  drawing: SVGGElement;
  /** Goes below the drawing. */
  legend?: SVGGElement;
  bounds: Rect;
  paper: string;
}

export async function save(
  { drawing, legend, bounds, paper }: Figure,
  name: string,
  format: Format,
): Promise<void> {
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
  copy.setAttribute("transform", "translate(8 8)");
  legend?.setAttribute("transform", `translate(0 ${bounds.height})`);
  if (legend) copy.append(legend);
  const size = {
    width: Math.ceil(Math.max(bounds.width, legend ? LEGEND.width : 0) + 16),
    height: Math.ceil(bounds.height + (legend ? LEGEND.height : 0) + 16),
  };
  const viewBox = `0 0 ${size.width} ${size.height}`;
  const file = svg("svg", { ...size, viewBox }, svg("rect", { ...size, fill: paper }), copy);
  const text = new XMLSerializer().serializeToString(file);
  const blob =
    format === "svg" ? new Blob([text], { type: "image/svg+xml" }) : await raster(text, size);
  const href = URL.createObjectURL(blob);
  html("a", { href, download: `${name}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function raster(
  text: string,
  { width, height }: { width: number; height: number },
): Promise<Blob> {
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const scale = Math.min(
    2,
    LONGEST_SIDE / Math.max(width, height),
    Math.sqrt(MOST_PIXELS / width / height),
  );
  const canvas = new OffscreenCanvas(Math.ceil(width * scale), Math.ceil(height * scale));
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
