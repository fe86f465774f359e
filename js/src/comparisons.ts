/** A diff's errors and its weights' movement, each as a chart across depth and a table. */

import { Chart } from "./chart";
import type { Controls } from "./controls";
import { button, html } from "./dom";
import type { Target } from "./graph";
import type { Comparison } from "./scene";
import { adopt } from "./table";

interface Shown {
  chart: Chart;
  /** The box of each of its points. */
  nodes: number[];
  table: HTMLElement;
  lines: Map<HTMLElement, number>;
}

export class Comparisons {
  readonly element = html("div", { class: "comparisons" });
  private readonly tabs: HTMLElement[];
  private shown!: Shown;
  private selected?: Target;

  constructor(private readonly controls: Controls) {
    this.tabs = controls.graph.scene.comparisons.map(({ title }, index) =>
      button(title, {}, () => {
        this.show(index);
        this.tabs[index].focus({ preventScroll: true });
      }),
    );
    this.show(0);
  }

  /** Of a group, its last point and all its rows. */
  mark(target?: Target): void {
    const isNew = this.selected !== undefined && target?.node !== this.selected.node;
    this.selected = target;
    const { chart, nodes, table, lines } = this.shown;
    const isHeld = (node: number) => !!target && this.controls.graph.holds(target.node, node);
    chart.mark(nodes.findLastIndex(isHeld));
    for (const [line, node] of lines) line.ariaCurrent = isHeld(node) ? "true" : null;
    // The selection that a page opens with leaves the worst rows in sight.
    const line = isNew ? table.querySelector<HTMLElement>("[aria-current]") : null;
    // The table scrolls alone: `scrollIntoView` would move the notebook too.
    const above = (line?.offsetTop ?? 0) - table.scrollTop;
    if (line && (above < line.offsetHeight || above + line.offsetHeight > table.clientHeight))
      table.scrollTop = line.offsetTop - table.clientHeight / 2;
  }

  private show(index: number): void {
    this.shown = this.draw(this.controls.graph.scene.comparisons[index]);
    this.tabs.forEach((tab, i) => {
      tab.setAttribute("aria-pressed", String(i === index));
    });
    const tabs = this.tabs.length > 1 && html("div", { class: "tabs" }, ...this.tabs);
    this.element.replaceChildren(html("div", {}, tabs, this.shown.chart.element), this.shown.table);
    this.mark(this.selected);
  }

  private draw({ caption, points, table: markup }: Comparison): Shown {
    const { controls } = this;
    const { graph } = controls;
    const drawn = points.map(({ op, ...point }) => ({
      ...point,
      go: () => controls.go(graph.opTarget(op)),
    }));
    // The table is nbviz's own markup, in which Python has escaped every name.
    const table = Object.assign(html("div"), { innerHTML: markup }).firstChild as HTMLElement;
    table.removeAttribute("style");
    const lines = new Map<HTMLElement, number>();
    for (const link of table.querySelectorAll<HTMLElement>("[data-op]")) {
      const target = graph.opTarget(Number(link.dataset.op));
      lines.set(link.closest("tr") as HTMLElement, target.node);
      link.addEventListener("click", () => controls.go(target));
    }
    adopt(table.querySelector("table") as HTMLTableElement);
    const nodes = points.map(({ op }) => graph.opTarget(op).node);
    return { chart: new Chart(drawn, graph.scene.units.share, caption), nodes, table, lines };
  }
}
