/** The picture of a slice, with its ticks and the value of one cell. */

import { clamp, html, withCommas } from "../dom";
import { type Axes, indexText, type Region } from "./axes";
import { cellText } from "./numbers";
import { type Cells, cellCount, type Slice, type Span, type Tensor } from "./tensor";
import { LARGEST_CELL } from "./viewport";

/** In pixels, the least distance between the labels of rows, and between those of columns. */
const LABEL_PITCH = [13, 17];
const SMALLEST_RULED = 9;
const KEYS = "Arrow keys move, Page Up and Page Down change the slice, + and − zoom, c copies.";

export class Plot {
  readonly canvas = html("canvas");
  private readonly ticks = [html("div", { class: "rows" }), html("div", { class: "columns" })];
  private readonly ring = html("div", { class: "ring", hidden: true });
  private readonly tip = html("div", { class: "tip", role: "status" });
  readonly surface = html(
    "div",
    { class: "plot", tabindex: 0, role: "application", "aria-label": `Values. ${KEYS}` },
    this.canvas,
    this.ring,
  );
  private readonly frame = html("div", { class: "frame" }, ...this.ticks, this.surface, this.tip);
  readonly element = html("div", { class: "stage" }, this.frame);
  /** What is drawn, which lags behind the viewport while Python works. */
  private shown?: { slice: Slice; cells: Cells };
  private cell = [1, 1];
  private margins = [0, 0];

  constructor(
    private readonly tensor: Tensor,
    private readonly axes: Axes,
  ) {}

  /** The pixels for rows and columns that run along these axes. */
  room([rows, columns]: number[]): [number, number] {
    const { clientHeight, clientWidth } = this.element;
    this.margins = [this.axes.labels(columns) ? 64 : 20, this.axes.labels(rows) ? 88 : 56];
    const spare = this.axes.labels(columns) ? 48 : 20;
    return [
      Math.max(LARGEST_CELL, clientHeight - this.margins[0] - 6),
      Math.max(LARGEST_CELL, clientWidth - this.margins[1] - spare),
    ];
  }

  show(slice: Slice, cells: Cells): void {
    const { spans } = slice;
    const room = this.room(spans.map(([axis]) => axis));
    const counts = spans.map(cellCount);
    this.cell = counts.map((count, side) => Math.min(LARGEST_CELL, room[side] / count));
    // Square, unless that wastes most of the room.
    const least = Math.min(...this.cell);
    if (Math.max(...this.cell) < 3 * least && spans[0][3] === spans[1][3])
      this.cell = [least, least];
    const isRuled = least >= SMALLEST_RULED;
    if (isRuled) this.cell = this.cell.map(Math.floor);
    const [height, width] = this.cell;
    this.frame.style.cssText =
      `top:${this.margins[0]}px;left:${this.margins[1]}px;height:${height * counts[0]}px;` +
      `width:${width * counts[1]}px;--cell:${width}px ${height}px`;
    this.surface.classList.toggle("ruled", isRuled);
    this.shown = { slice, cells };
    spans.forEach((span, side) => {
      this.ticks[side].replaceChildren(...this.ticksOf(span, side));
    });
  }

  /** How many places of a side's axis one pixel covers. */
  density(side: number): number {
    return (this.shown?.slice.spans[side][3] ?? 1) / this.cell[side];
  }

  placeAt({ clientX, clientY }: MouseEvent): number[] | undefined {
    if (!this.shown) return;
    const { top, left } = this.surface.getBoundingClientRect();
    const place = [...this.shown.slice.index];
    this.shown.slice.spans.forEach(([axis, start, stop], side) => {
      const offset = Math.floor([clientY - top, clientX - left][side] * this.density(side));
      if (axis >= 0) place[axis] = clamp(start + offset, start, stop - 1);
    });
    return place;
  }

  /** The index of the cell that a place is in, or of the place itself if that is not drawn. */
  indexOf(place: number[]): string {
    const region = this.find(place)?.region ?? (place.map((at) => [at, at]) as Region);
    return indexText(this.axes.within(region)[0]);
  }

  /** Ring the cell that a place is in, and tell its value. */
  point(place?: number[]): void {
    const { tensor, tip, ring, shown } = this;
    const found = place && this.find(place);
    ring.hidden = !found;
    tip.replaceChildren();
    for (const tick of this.frame.querySelectorAll(".pointed")) tick.classList.remove("pointed");
    if (!found || !shown) return;

    const { spans } = shown.slice;
    const [row, column] = found.cell;
    const [region, count] = this.axes.within(found.region);
    const value = cellText(tensor, shown.cells, row * cellCount(spans[1]) + column);
    const labels = region.flatMap(([at, last], axis) =>
      at === last ? (tensor.labels[axis]?.[at] ?? []) : [],
    );
    const rule = tensor.center ? "farthest from the median" : "largest magnitude";
    const pooling = count > 1 ? `${rule} of ${withCommas(count)} values in ` : "";
    tip.append(
      html("b", {}, count > 1 && "pooled: ", value),
      `${labels.join(" → ")} ${pooling}${indexText(region)}`.trimStart(),
    );
    spans.forEach(([axis], side) => {
      this.ticks[side].querySelector(`[data-at="${place[axis]}"]`)?.classList.add("pointed");
    });

    const [height, width] = this.cell;
    const [y, x] = [row * height, column * width];
    ring.style.cssText = `top:${y}px;left:${x}px;height:${height}px;width:${width}px`;
    const { clientHeight, clientWidth } = this.element;
    const [above, before] = this.margins;
    const isLeft = before + x + width + 10 + tip.offsetWidth > clientWidth;
    const left = isLeft ? Math.max(-before, x - 10 - tip.offsetWidth) : x + width + 10;
    const top = Math.min(y + height / 2, clientHeight - above - tip.offsetHeight);
    tip.style.cssText = `translate:${left}px ${top}px`;
  }

  private find(place: number[]): { cell: number[]; region: Region } | undefined {
    if (!this.shown) return;
    const { index, spans } = this.shown.slice;
    const region: Region = index.map((at) => [at, at]);
    const cell = spans.map(([axis, start, stop, step]) => {
      if (axis < 0) return 0;
      const own = Math.floor((clamp(place[axis], start, stop - 1) - start) / step);
      region[axis] = [start + own * step, Math.min(stop, start + (own + 1) * step) - 1];
      return own;
    });
    const isIn = region.every(([first, last], axis) => first <= place[axis] && place[axis] <= last);
    return isIn ? { cell, region } : undefined;
  }

  private ticksOf([axis, start, stop, step]: Span, side: number): Node[] {
    if (axis < 0) return [];
    const unit = this.axes.steps[axis];
    const pixels = this.cell[side] / step / unit;
    // With most of them left out, labels would not tell where one is.
    const labels = 3 * pixels >= LABEL_PITCH[side] ? this.axes.labels(axis) : null;
    const pitch = labels ? LABEL_PITCH[side] : side ? 16 + 7 * `${stop * unit}`.length : 24;
    const least = Math.max(1, pitch / pixels);
    const power = 10 ** Math.floor(Math.log10(least));
    const every = power * ([1, 2, 5].find((digit) => digit * power >= least) ?? 10);
    const made = [];
    for (let at = Math.ceil((start * unit) / every) * every; at <= (stop - 1) * unit; at += every) {
      const style = `${side ? "left" : "top"}:${(at - start * unit + 0.5) * pixels}px`;
      const attributes = { style, class: labels ? "label" : "", "data-at": unit === 1 && at };
      made.push(html("code", attributes, labels?.[at] ?? `${at}`));
    }
    return made;
  }
}
