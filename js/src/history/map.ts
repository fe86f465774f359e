/** The map: steps across, depth down. */

import { clamp, html } from "../dom";
import type { Colours } from "./colours";
import { MISSING, shownName, valueAt } from "./run";

const LABEL_HEIGHT = 16;

export interface Cell {
  series: number;
  column: number;
}

export class StepMap {
  readonly element: HTMLElement;
  private readonly canvas = html("canvas", { role: "img" });
  private readonly labels = html("div", { class: "depths muted", "aria-hidden": "true" });
  private readonly cursor = html("div", { class: "step-cursor" });
  private readonly band = html("div", { class: "band" });
  private colours?: Colours;
  private names: string[] = [];
  /** The series and step that each pixel shows, being the largest of those it covers. */
  private shown: Cell[][] = [];

  constructor(choose: (cell: Cell, isDragging: boolean) => void, point: (cell?: Cell) => void) {
    const { canvas } = this;
    const field = html("div", { class: "field" }, canvas, this.band, this.cursor);
    this.element = html("div", { class: "map" }, this.labels, field);
    const hear = (event: PointerEvent) => {
      const cell = this.under(event);
      if (cell && event.buttons & 1) choose(cell, event.type === "pointermove");
      point(cell);
    };
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      hear(event);
    });
    canvas.addEventListener("pointermove", hear);
    canvas.addEventListener("pointerleave", () => point());
    new ResizeObserver(() => this.draw()).observe(field);
  }

  show(colours: Colours, names: string[], description: string): void {
    Object.assign(this, { colours, names });
    this.canvas.setAttribute("aria-label", description);
    this.draw();
  }

  mark({ series, column }: Cell): void {
    if (!this.colours) return;
    const { rows, period } = this.colours;
    const row = rows.indexOf(series);
    this.cursor.style.left = `${(100 * (column + 0.5)) / period.first.length}%`;
    this.band.hidden = row < 0;
    this.band.style.top = `${(100 * row) / rows.length}%`;
    this.band.style.height = `${100 / rows.length}%`;
  }

  private under({ clientX, clientY }: PointerEvent): Cell | undefined {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    const pick = <T>(list: T[], share: number) =>
      list[clamp(Math.floor(share * list.length), 0, list.length - 1)];
    return pick(pick(this.shown, (clientY - top) / height) ?? [], (clientX - left) / width);
  }

  /** Left to the browser, shrinking would drop columns, and a spike with them. */
  private draw(): void {
    const { canvas, colours } = this;
    const { clientWidth, clientHeight } = canvas;
    const context = canvas.getContext("2d");
    if (!colours || !context || !clientWidth || !clientHeight) return;
    const { rows, period } = colours;
    const columns = period.first.length;
    canvas.width = Math.min(columns, Math.ceil(clientWidth / 2));
    canvas.height = Math.min(rows.length, Math.ceil(clientHeight / 2));
    const values = Array.from({ length: canvas.height }, () =>
      new Float64Array(canvas.width).fill(MISSING),
    );
    this.shown = values.map(() => []);
    rows.forEach((series, row) => {
      const y = Math.floor((row * canvas.height) / rows.length);
      for (let column = 0; column < columns; column++) {
        const x = Math.floor((column * canvas.width) / columns);
        const value = valueAt(period, series, column);
        if (this.shown[y][x] && (value <= values[y][x] || Number.isNaN(values[y][x]))) continue;
        values[y][x] = value;
        this.shown[y][x] = { series, column };
      }
    });
    values.forEach((line, y) => {
      line.forEach((value, x) => {
        [context.fillStyle, context.globalAlpha] = colours.tint(value);
        context.fillRect(x, y, 1, 1);
      });
    });
    this.labels.replaceChildren(...this.depthLabels(clientHeight));
  }

  /** Each is the longest start that the names beside it share, such as `blocks.3`. */
  private depthLabels(height: number): HTMLElement[] {
    const { names } = this;
    const room = Math.floor(height / LABEL_HEIGHT);
    const blocks = names.map((name) => name.match(/^.*?(^|\.)\d+(?=\.|$)/)?.[0] ?? name);
    const texts = names.length <= room ? names : blocks;
    let free = 0;
    return texts.flatMap((text, row) => {
      if (row && text === texts[row - 1]) return [];
      const end = texts.findIndex((other, at) => at > row && other !== text);
      const middle = (row + (end < 0 ? texts.length : end)) / 2 / texts.length;
      if (middle * height < free) return [];
      free = middle * height + LABEL_HEIGHT - 3;
      return html("div", { style: `top:${100 * middle}%` }, html("bdi", {}, shownName(text)));
    });
  }
}
