/** The one chart: a line, bars or both across depth. Each point leads to its place in the graph. */

import { axis } from "./axis";
import { clamp, html, svg } from "./dom";
import { amount, isOnScale } from "./metrics";
import type { Reading, Scale } from "./scene";

const MOST_DOTS = 64;
/** The characters that fit below a chart. */
const TICK_ROOM = 56;

export interface ChartPoint {
  name: string;
  /** What the axis may say here. */
  tick?: string;
  line?: Reading;
  bar?: Reading;
  go(): void;
}

/** It is drawn in shares of its room, so it follows any resizing by itself. */
export class Chart {
  readonly element: HTMLElement;
  private readonly readout = html("div", { class: "muted readout", role: "status" });
  private readonly cursor = svg("line", { class: "cursor", y2: "100%", visibility: "hidden" });
  private readonly marker = svg("circle", { class: "current", r: 4.5, visibility: "hidden" });
  private readonly height: (reading: Reading) => number;
  private current = -1;
  private pointed = -1;

  constructor(
    private readonly points: ChartPoint[],
    scale: Scale,
    private readonly caption: string,
    limit?: Reading,
    /** Whether the ticks are spaced already, and each stands for its own place. */
    private readonly hasOwnTicks = false,
  ) {
    const numbers = points
      .flatMap(({ line, bar }) => [line ?? [], bar ?? []].flat())
      .concat(limit ?? [])
      .filter(isOnScale)
      .map(({ number }) => number);
    const { ticks, place } = axis(numbers, !points.some(({ bar }) => bar), scale.base);
    this.height = (reading) => 100 * (1 - clamp(place(reading.number), 0, 1));
    const grid = ticks.flatMap((number) => {
      const y = `${this.height({ number, text: "" })}%`;
      return [
        svg("line", { class: "rule", x2: "100%", y1: y, y2: y }),
        svg("text", { class: "note end", x: -5, y, dy: "0.35em" }, amount(number, scale)),
      ];
    });
    if (limit) {
      const y = `${this.height(limit)}%`;
      grid.push(
        svg("line", { class: "limit", x2: "100%", y1: y, y2: y }),
        svg("text", { class: "note", x: 4, y, dy: 13 }, limit.text),
      );
    }
    const label = `${caption} The arrow keys choose a point, and Enter goes there.`;
    const plot = svg(
      "svg",
      { class: "plot", tabindex: 0, role: "group", "aria-label": label },
      ...grid,
      ...this.tickLabels(),
      this.cursor,
      this.paths(),
      ...this.dots(),
      this.marker,
    );
    this.element = html("div", { class: "chart" }, this.readout, html("div", {}, plot));
    this.listen(plot);
    this.point(-1);
  }

  /** Mark the point that is selected in the graph, or none for -1. */
  mark(index: number): void {
    this.current = index;
    const reading = this.points[index]?.line ?? this.points[index]?.bar;
    this.marker.setAttribute("visibility", reading ? "visible" : "hidden");
    if (!reading) return;
    this.marker.setAttribute("cx", `${this.across(index)}%`);
    this.marker.setAttribute("cy", `${this.height(reading)}%`);
  }

  private across(index: number): number {
    return (100 * (index + 0.5)) / this.points.length;
  }

  private tickLabels(): SVGElement[] {
    const named = this.points.flatMap(({ tick }, index) => (tick ? { tick, index } : []));
    const label = (style: string, { tick, index }: (typeof named)[0]) =>
      svg("text", { class: style, x: `${this.across(index)}%`, y: "100%", dy: 14 }, tick);
    if (this.hasOwnTicks) return named.map((each) => label("note middle", each));
    const longest = named.reduce((most, { tick }) => Math.max(most, tick.length), 0);
    const room = (this.points.length * Math.max(longest + 2, 9)) / TICK_ROOM;
    let free = 0;
    return named.flatMap(({ tick, index }) => {
      if (index < free || (index + room / 2 > this.points.length && longest > 4)) return [];
      free = index + room;
      return label(longest > 4 ? "note" : "note middle", { tick, index });
    });
  }

  private paths(): SVGElement {
    const { points, height } = this;
    const width = Math.min(5, 70 / points.length);
    const floor = height({ number: 0, text: "" });
    const bars = points.map(({ bar }, i) =>
      bar ? `M${this.across(i) - width / 2} ${floor}V${height(bar)}h${width}V${floor}z` : "",
    );
    const sizes = points.map(({ bar }) => bar?.number ?? 0);
    const worst = sizes.reduce((best, size, i) => (size > sizes[best] ? i : best), 0);
    const joins = (i: number) => points[i]?.line && isOnScale(points[i].line);
    const line = points.map((point, i) =>
      point.line && joins(i)
        ? `${joins(i - 1) ? "L" : "M"}${this.across(i)} ${height(point.line)}h0`
        : "",
    );
    return svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("path", { class: "bars", d: bars.join("") }),
      sizes[worst] > 0 && svg("path", { class: "bars worst", d: bars[worst] }),
      svg("path", { class: "curve", d: line.join("") }),
    );
  }

  /** What is off the scale always has a dot, at the scale's end. */
  private dots(): SVGElement[] {
    return this.points.flatMap(({ line }, i) => {
      if (!line || (this.points.length > MOST_DOTS && isOnScale(line))) return [];
      const look = isOnScale(line) ? { class: "dot", r: 2 } : { class: "dot off", r: 3 };
      return svg("circle", { ...look, cx: `${this.across(i)}%`, cy: `${this.height(line)}%` });
    });
  }

  private listen(plot: SVGSVGElement): void {
    const last = this.points.length - 1;
    const under = ({ clientX }: MouseEvent) => {
      const { left, width } = plot.getBoundingClientRect();
      return clamp(Math.floor(((clientX - left) / width) * (last + 1)), 0, last);
    };
    // Half of a dot at either end of the scale is in the margin.
    const area = plot.parentElement as HTMLElement;
    area.addEventListener("pointermove", (event) => this.point(under(event)));
    area.addEventListener("click", (event) => this.points[under(event)].go());
    area.addEventListener("pointerleave", () => this.point(-1));
    plot.addEventListener("blur", () => this.point(-1));
    plot.addEventListener("keydown", (event) => {
      const from = this.pointed < 0 ? this.current : this.pointed;
      const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: last }[event.key];
      if (to !== undefined) this.point(clamp(to, 0, last));
      else if (event.key === "Enter" && !event.shiftKey) this.points[from]?.go();
      else return;
      event.preventDefault();
    });
  }

  private point(index: number): void {
    this.pointed = index;
    const point = this.points[index];
    this.cursor.setAttribute("visibility", point ? "visible" : "hidden");
    for (const end of ["x1", "x2"]) this.cursor.setAttribute(end, `${this.across(index)}%`);
    const texts = [point?.line?.text, point?.bar?.text].filter(Boolean).join(" · ") || "no number";
    this.readout.replaceChildren(
      ...(point ? [html("b", {}, texts), ` ${point.name}`] : [this.caption]),
    );
  }
}
