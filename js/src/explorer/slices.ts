/** Stepping through the axes that run over neither rows nor columns. */

import { button, html } from "../dom";
import type { Axes } from "./axes";
import { range, type Slice } from "./tensor";
import type { Viewport } from "./viewport";

const MOST_THUMBNAILS = 32;
const THUMBNAIL_CELLS = 44;

type Draw = (canvas: HTMLCanvasElement, slice: Slice) => Promise<unknown>;

export class Slices {
  readonly sliders = html("div", { class: "sliders" });
  /** A thumbnail for each place on `axis`. */
  readonly strip = html("div", { class: "strip" });
  /** The last of those axes, or -1. */
  axis = -1;
  private syncSliders: (() => void)[] = [];
  private pictured = "";

  constructor(
    private readonly axes: Axes,
    private readonly view: Viewport,
    private readonly draw: Draw,
    private readonly changed: () => void,
  ) {}

  /** Call when other axes have been chosen. */
  reset(): void {
    const { sizes, axes } = this.view;
    const others = range(sizes.length).filter((axis) => sizes[axis] > 1 && !axes.includes(axis));
    this.axis = others.at(-1) ?? -1;
    this.strip.hidden = this.axis < 0;
    this.pictured = "";
    this.syncSliders = [];
    const slid = others.filter((axis) => axis !== this.axis || sizes[axis] > MOST_THUMBNAILS);
    this.sliders.replaceChildren(...slid.map((axis) => this.slider(axis)));
  }

  /** Follow the cursor. */
  update(): void {
    for (const sync of this.syncSliders) sync();
    if (this.axis < 0) return;
    const { axis, view, strip } = this;
    const first = view.cursor[axis] - (view.cursor[axis] % MOST_THUMBNAILS);
    const wanted = `${view.whole(view.cursor.with(axis, first)).index}`;
    if (wanted !== this.pictured) this.picture(first, wanted);
    strip.querySelectorAll("button").forEach((each, at) => {
      const isChosen = first + at === view.cursor[axis];
      if (isChosen && each.ariaPressed === "false") each.scrollIntoView({ block: "nearest" });
      each.ariaPressed = `${isChosen}`;
      each.tabIndex = isChosen ? 0 : -1;
    });
  }

  private caption(axis: number, at: number): string {
    const step = this.axes.steps[axis];
    return this.axes.labels(axis)?.[at] ?? `${at * step}${step > 1 ? "…" : ""}`;
  }

  private slider(axis: number): Node {
    const { view } = this;
    const name = this.axes.name(axis);
    const input = html("input", { type: "range", max: view.sizes[axis] - 1, "aria-label": name });
    const caption = html("code");
    input.oninput = () => {
      view.cursor[axis] = input.valueAsNumber;
      this.changed();
    };
    this.syncSliders.push(() => {
      input.valueAsNumber = view.cursor[axis];
      caption.textContent = this.caption(axis, view.cursor[axis]);
    });
    return html("label", {}, html("code", {}, name), input, caption);
  }

  private async picture(first: number, key: string): Promise<void> {
    const { axis, view } = this;
    const name = this.axes.name(axis);
    const count = Math.min(MOST_THUMBNAILS, view.sizes[axis] - first);
    const thumbnails = range(count).map((offset) => {
      const at = first + offset;
      const choice = button("", { "aria-label": `${name} ${this.caption(axis, at)}` }, () => {
        view.cursor[axis] = at;
        this.changed();
      });
      const canvas = html("canvas");
      choice.append(html("code", {}, this.caption(axis, at)), canvas);
      return { choice, canvas, slice: view.whole(view.cursor.with(axis, at), THUMBNAIL_CELLS) };
    });
    this.pictured = key;
    this.strip.replaceChildren(html("code", {}, name), ...thumbnails.map(({ choice }) => choice));
    // One at a time, so that what the user asks for next need not wait for them all.
    for (const { canvas, slice } of thumbnails)
      if (canvas.isConnected) await this.draw(canvas, slice);
  }
}
