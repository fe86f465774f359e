/** One tensor from one source: its controls, and the slice that they choose. */

import { button, html } from "../dom";
import { type Axes, parseIndex } from "./axes";
import { fitScale, legend, paint } from "./colours";
import { statisticsText } from "./numbers";
import { Plot } from "./plot";
import { type Commands, keyAction, listenToPointer } from "./pointer";
import { Slices } from "./slices";
import { type Cells, range, type Slice, type Source, type Tensor } from "./tensor";
import { Viewport } from "./viewport";

export class Explorer implements Commands {
  readonly element: HTMLElement;
  readonly view: Viewport;
  readonly plot: Plot;
  readonly slices: Slices;
  readonly note = html("p", { role: "status" });
  private readonly index = html("input", { "aria-label": "Index", spellcheck: "false" });
  private readonly fitted = html("input", { type: "checkbox" });
  private readonly legend = html("div", { class: "legend" });
  private readonly statistics = html("span", { class: "statistics" });
  private readonly choosers = [0, 1].map(() => html("select"));
  private pointer?: MouseEvent;
  private isPointing = false;
  /** The requests whose answers are drawn. */
  private drawn = "";
  private counted = "";

  constructor(
    private readonly tensor: Tensor,
    private readonly axes: Axes,
    private readonly source: Source,
    close: () => void,
  ) {
    this.view = new Viewport(axes.sizes, [...tensor.axes]);
    this.plot = new Plot(tensor, axes);
    const thumbnail = async (canvas: HTMLCanvasElement, slice: Slice) =>
      this.paint(canvas, slice, await source.slice(slice));
    this.slices = new Slices(axes, this.view, thumbnail, () => this.update());
    this.slices.reset();
    this.fitted.checked = this.fitted.disabled = !tensor.scale;
    this.fitted.onchange = () => {
      this.drawn = "";
      this.slices.reset();
      this.update();
    };
    this.index.oninput = () => this.index.setCustomValidity("");
    this.element = html(
      "div",
      { class: "explorer" },
      this.header(close),
      this.tools(),
      html("div", { class: "main" }, this.slices.strip, this.plot.element),
      html(
        "div",
        { class: "bar" },
        this.legend,
        html("label", {}, this.fitted, "fit colours to the view"),
        this.statistics,
      ),
      this.note,
    );
    listenToPointer(this);
    this.element.onkeydown = (event) => this.hearKey(event, close);
    new ResizeObserver(() => {
      if (!this.plot.element.clientWidth) return;
      this.view.room = this.plot.room(this.view.axes);
      this.view.zoom(1);
      this.drawn = "";
      this.update();
    }).observe(this.plot.element);
  }

  hover(event?: MouseEvent): void {
    this.pointer = event;
    this.point();
  }

  zoom(factor: number, anchor?: number[]): void {
    this.view.zoom(factor, anchor);
    this.update();
  }

  copy(): void {
    // Unlike the clipboard's own interface, this works on a page that is not served over HTTPS.
    this.index.select();
    document.execCommand("copy");
    this.plot.surface.focus({ preventScroll: true });
  }

  async update(isPointing = false): Promise<void> {
    if (isPointing) [this.isPointing, this.pointer] = [true, undefined];
    const { view, plot, source } = this;
    this.choosers.forEach((select, side) => {
      select.value = `${view.axes[side]}`;
    });
    this.point();
    // One request at a time: those that the user has moved on from are never made.
    if (plot.surface.ariaBusy === "true") return;
    plot.surface.ariaBusy = "true";
    for (let slice = view.slice; JSON.stringify(slice) !== this.drawn; slice = view.slice) {
      const cells = await source.slice(slice);
      this.drawn = JSON.stringify(slice);
      this.legend.replaceChildren(...this.paint(plot.canvas, slice, cells));
      plot.show(slice, cells);
      this.point();
    }
    plot.surface.ariaBusy = "false";
    this.slices.update();
    this.count();
  }

  private async count(): Promise<void> {
    const slice = this.view.whole();
    const key = JSON.stringify(slice);
    if (key === this.counted) return;
    this.counted = key;
    this.statistics.textContent = "\u00a0";
    const found = await this.source.statistics?.(slice);
    if (found && key === this.counted)
      this.statistics.textContent = `this slice: ${statisticsText(found)}`;
  }

  /** Returns the legend. */
  private paint(canvas: HTMLCanvasElement, slice: Slice, cells: Cells): Node[] {
    const { scale: own, palette } = this.tensor;
    const scale = own && !this.fitted.checked ? own : fitScale(cells);
    return legend(scale, palette, paint(canvas, slice, cells, scale, palette));
  }

  private point(): void {
    const { plot, pointer, view, index } = this;
    plot.point(pointer ? plot.placeAt(pointer) : this.isPointing ? view.cursor : undefined);
    if (!index.matches(":focus")) index.value = plot.indexOf(view.cursor);
  }

  private jump(index: number[]): void {
    const { view } = this;
    view.cursor = this.axes.place(index);
    if (view.slice.spans.some(([, , , step]) => step > 1)) view.zoom(Infinity);
    view.follow(true);
    this.plot.surface.focus({ preventScroll: true });
    this.update(true);
  }

  private header(close: () => void): Node {
    const { tensor, axes, view } = this;
    const choosers = this.choosers.map((select, side) => {
      const option = (axis: number) => new Option(axes.name(axis), `${axis}`);
      const choices = range(axes.sizes.length).filter((axis) => axes.name(axis));
      if (choices.length < 2 || view.axes[0] < 0) return false;
      select.append(...choices.map(option));
      select.onchange = () => {
        view.choose(side, Number(select.value));
        view.room = this.plot.room(view.axes);
        this.slices.reset();
        this.update();
      };
      return html("label", {}, side ? "columns" : "rows", select);
    });
    const type = `${tensor.dtype} ${tensor.shape.join("×")}`;
    return html(
      "div",
      { class: "bar head" },
      html("code", { class: "heading" }, html("b", {}, tensor.title), type),
      ...choosers,
      this.index,
      button("Copy index", {}, () => this.copy()),
      button("×", { "aria-label": "Close the explorer" }, close),
    );
  }

  private tools(): Node {
    const zoomer = (text: string, label: string, factor: number) =>
      button(text, { "aria-label": label }, () => this.zoom(factor));
    return html(
      "div",
      { class: "bar" },
      this.slices.sliders,
      this.tensor.marks.length > 0 && "go to",
      ...this.tensor.marks.map(([name, index]) => button(name, {}, () => this.jump(index))),
      zoomer("+", "Zoom in", 2),
      zoomer("−", "Zoom out", 1 / 2),
      zoomer("Fit", "Fit", 0),
    );
  }

  private hearKey(event: KeyboardEvent, close: () => void): void {
    const { index, tensor } = this;
    const { key, target } = event;
    const isChord = event.ctrlKey || event.metaKey || event.altKey;
    if (target !== index && (isChord || (key === "Enter" && event.shiftKey))) return;
    // As in a cell's editor, plain keys stay inside: a stray `x` would cut the cell.
    event.stopPropagation();
    const goThere = () => {
      const found = parseIndex(index.value, tensor.shape);
      if (found) return this.jump(found);
      index.setCustomValidity(`This is no index of a tensor of ${tensor.shape.join("×")}.`);
      index.reportValidity();
    };
    const isOnPlot = target === this.plot.surface;
    const isControl = (target as Element).matches("input, select") || key === "Enter";
    const action =
      key === "Escape"
        ? close
        : target === index
          ? key === "Enter" && goThere
          : (isOnPlot || !isControl) && keyAction(this, event);
    if (!action) return;
    event.preventDefault();
    action();
  }
}
