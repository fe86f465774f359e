/** The panel below the graph: findings, a slider, the map, and the curve of what is chosen. */

import type { Chart } from "../chart";
import { button, html } from "../dom";
import { paged } from "../panel";
import { Colours } from "./colours";
import { curve } from "./curve";
import type { LinkedGraph } from "./linked";
import { type Cell, StepMap } from "./map";
import {
  columnOf,
  METRICS,
  type Period,
  type Run,
  seriesOf,
  seriesTitle,
  stepName,
  valueAt,
  valueText,
} from "./run";

const FIRST_FINDINGS = 2;

/** What the user chose. It outlasts new data; what is left out follows the data. */
export interface Choice {
  metric?: string;
  name?: string;
  /** One of the user's own numbers, in place of the selection's curve. */
  number?: string;
  step?: number;
  period?: number;
}

export class Timeline {
  readonly element: HTMLElement;
  private readonly heading = html("div", { class: "heading" });
  private readonly tabs = html("div", { class: "tabs", role: "group", "aria-label": "Metric" });
  private readonly periods = html("select", { "aria-label": "Steps shown" });
  private readonly curves = html("select", { "aria-label": "Curve" });
  private readonly findings = html("div", { class: "findings" });
  private readonly slider = html("input", { type: "range", min: 0, "aria-label": "Step" });
  private readonly stepLabel = html("b", { class: "step" });
  private readonly readout = html("div", { class: "muted readout" });
  private readonly plot = html("div", { class: "course" });
  private readonly body: HTMLElement;
  private readonly map = new StepMap(
    (cell, isDragging) => this.chooseCell(cell, isDragging),
    (cell) => this.describe(cell),
  );
  private run!: Run;
  private colours?: Colours;
  private chart?: Chart;
  private cell: Cell = { series: 0, column: 0 };

  constructor(
    private readonly graph: LinkedGraph,
    private readonly choice: Choice,
  ) {
    const { slider, periods, curves } = this;
    this.body = html(
      "div",
      { class: "steps" },
      html("div", { class: "slider" }, this.stepLabel, slider),
      this.map.element,
      html("div", { class: "below" }, this.readout, curves),
      this.plot,
    );
    const head = html("div", { class: "head" }, this.heading, periods, this.tabs);
    this.element = html("div", { class: "viewer timeline" }, head, this.findings, this.body);
    slider.addEventListener("input", () => this.moveTo(slider.valueAsNumber));
    periods.addEventListener("change", () => this.choose({ period: periods.selectedIndex }));
    curves.addEventListener("change", () => this.choose({ number: curves.value || undefined }));
    graph.onSelect = () => {
      const name = graph.selected(this.names(this.colours?.rows ?? []));
      if (name !== undefined) this.choose({ name, number: undefined });
    };
    // JupyterLab would move the focus to the cell on a click.
    this.element.addEventListener("mousedown", (event) => event.stopPropagation());
  }

  show(run: Run): void {
    this.run = run;
    this.heading.replaceChildren(html("b", {}, run.title), html("span", {}, run.subtitle));
    const callouts = paged(run.findings, (each) => this.callout(each), FIRST_FINDINGS);
    this.findings.replaceChildren(html("div", {}, ...callouts));
    const metrics = Object.keys(METRICS).filter((metric) => seriesOf(run, metric).length);
    const tab = (metric: string) =>
      button(metric, { title: METRICS[metric] }, () => this.choose({ metric, number: undefined }));
    if (this.tabs.textContent !== metrics.join("")) this.tabs.replaceChildren(...metrics.map(tab));
    const numbers = this.names(seriesOf(run, "number"));
    setOptions(this.curves, ["", ...numbers], (name) => `Curve: ${name || "the selection"}`);
    setOptions(
      this.periods,
      run.periods.map(({ label }) => label),
      (label) => label,
    );
    this.body.hidden = !run.series.length || !run.periods[0].first.length;
    this.colours = undefined;
    if (!this.body.hidden) this.choose({});
  }

  private get period(): Period {
    return this.run.periods[this.choice.period ?? 0] ?? this.run.periods[0];
  }

  private names(series: number[]): string[] {
    return series.map((each) => this.run.series[each][0]);
  }

  private choose(part: Choice): void {
    const { run, choice, tabs } = this;
    Object.assign(choice, part);
    const { period } = this;
    const [isFault, , firstStep, firstName, firstMetric] = run.findings[0] ?? [];
    const offered = [...tabs.children].map((tab) => tab.textContent ?? "");
    const wanted = choice.metric ?? (isFault ? undefined : firstMetric);
    const metric = offered.find((each) => each === wanted) ?? offered[0];
    for (const tab of tabs.children) tab.ariaPressed = String(tab.textContent === metric);
    const rows = seriesOf(run, metric);
    if (this.colours?.period !== period || this.colours.metric !== metric) {
      this.colours = new Colours(period, metric, rows);
      const description = `The ${METRICS[metric]}: steps across, layers down`;
      this.map.show(this.colours, this.names(rows), description);
    }
    this.map.element.hidden = !rows.length;
    const numbers = seriesOf(run, "number");
    const name = choice.name ?? firstName;
    // With nothing chosen and nothing found, the user's first number says most.
    const isUnchosen = name === undefined && !("number" in choice);
    const number = numbers.find((each) => isUnchosen || run.series[each][0] === choice.number);
    const chosen = name === undefined ? undefined : rows[nearest(this.names(rows), name)];
    const series = number ?? chosen ?? rows.at(-1) ?? 0;
    this.curves.value = numbers.includes(series) ? run.series[series][0] : "";
    this.periods.value = period.label;
    this.chart = curve(run, period, series, (column) => this.moveTo(column));
    this.plot.replaceChildren(this.chart.element);
    // The step before a fault shows what led to it; the fault's own is mostly NaN.
    const step = choice.step ?? (isFault ? firstStep - 1 : Infinity);
    this.cell = { series, column: columnOf(period, step) };
    this.mark();
  }

  private chooseCell({ series, column }: Cell, isDragging: boolean): void {
    const [name] = this.run.series[series];
    if (!isDragging) {
      this.graph.goTo(name);
      this.choose({ name, number: undefined });
    }
    this.moveTo(column);
  }

  /** At the end of a live run, the slider stays with the newest step. */
  private moveTo(column: number): void {
    const { first } = this.period;
    this.choice.step =
      column === first.length - 1 && !this.choice.period ? Infinity : first[column];
    this.cell = { ...this.cell, column };
    this.mark();
  }

  private mark(): void {
    const { slider, period, cell, colours, run } = this;
    slider.max = String(period.first.length - 1);
    slider.value = String(cell.column);
    slider.style.setProperty("--columns", String(period.first.length));
    this.stepLabel.textContent = slider.ariaValueText = stepName(period, cell.column);
    this.map.mark(cell);
    this.chart?.mark(cell.column);
    this.describe();
    if (colours?.rows.length) this.graph.paint(run, colours, cell.column);
  }

  private describe({ series, column }: Cell = this.cell): void {
    const [name, metric] = this.run.series[series];
    this.readout.replaceChildren(
      html("b", {}, valueText(valueAt(this.period, series, column), metric)),
      ` at ${stepName(this.period, column)} · ${seriesTitle(name, metric)}`,
    );
  }

  private callout(finding: Run["findings"][0]): HTMLElement {
    const [isFault, message, step, name, metric] = finding;
    const point = () => {
      this.graph.goTo(name);
      this.choose({ metric, name, step, number: undefined });
    };
    const trace = isFault && finding === this.run.findings[0] && this.graph.badStepButton;
    const links = [button("Show", { class: "link" }, point), trace && " · ", trace];
    const style = `callout tone-${isFault ? "alarm" : "warning"}`;
    return html("div", { class: style }, `${message} `, ...links);
  }
}

/** A module stands for its first weight, and a weight for its module. */
function nearest(names: string[], name: string): number {
  const inside = names.findIndex((each) => each.startsWith(`${name}.`));
  const around = name.includes(".") ? name.slice(0, name.lastIndexOf(".")) : "";
  const found = names.includes(name) ? names.indexOf(name) : inside;
  return found >= 0 || !name ? found : nearest(names, around);
}

/** An open menu would close if its options were replaced. */
function setOptions(select: HTMLSelectElement, values: string[], label: (_: string) => string) {
  select.hidden = values.length < 2;
  if ([...select.options].map(({ value }) => value).join() === values.join()) return;
  select.replaceChildren(...values.map((value) => html("option", { value }, label(value))));
}
