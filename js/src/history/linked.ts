/** The graph above the timeline, and the bad step's trace that can take its place. */

import { button } from "../dom";
import type { Viewer } from "../viewer";
import type { Colours } from "./colours";
import type { Run } from "./run";

const OPEN = "Open that step's trace";

export class LinkedGraph {
  onSelect?: () => void;
  readonly badStepButton?: HTMLButtonElement;
  private badStep?: HTMLElement;
  private frame = 0;

  constructor(
    private readonly element: HTMLElement,
    private readonly viewer: Viewer,
    /** By the name of a module or a weight. */
    private readonly boxes: Map<string, number[]>,
    private readonly template: HTMLTemplateElement | null,
  ) {
    element.addEventListener("nbviz-select", () => this.onSelect?.());
    if (template)
      this.badStepButton = button(OPEN, { class: "link" }, () => this.swap(!element.slot));
  }

  /** A slider moves more often than the screen is drawn. */
  paint(run: Run, colours: Colours, column: number): void {
    const { viewer, boxes } = this;
    const boxesOf = (series: number) => boxes.get(run.series[series][0]) ?? [];
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => {
      viewer.picker.host(colours.overlay(viewer.graph.scene, boxesOf, column));
      viewer.show(viewer.view);
    });
  }

  goTo(name: string): void {
    const { viewer } = this;
    const [node] = this.boxes.get(name) ?? [];
    this.swap(false);
    if (node !== undefined) viewer.go({ node, op: viewer.graph.scene.nodes[node].op });
  }

  /** Of these names, that of the selected box, or else the first in it, or the nearest around it. */
  selected(names: string[]): string | undefined {
    const { graph, selected } = this.viewer;
    if (!selected) return undefined;
    const find = (test: (box: number) => boolean) =>
      names.find((name) => this.boxes.get(name)?.some(test));
    const around = graph.ancestors(selected.node).toSorted((a, b) => b - a);
    return (
      find((box) => box === selected.node) ??
      find((box) => graph.holds(selected.node, box)) ??
      around.map((group) => find((box) => box === group)).find((name) => name !== undefined)
    );
  }

  /** What has a slot's name that no slot has is not shown. */
  private swap(showsBadStep: boolean): void {
    const { element, template, badStepButton } = this;
    if (!template || !badStepButton) return;
    element.slot = showsBadStep ? "away" : "";
    badStepButton.textContent = showsBadStep ? "Back to the run's graph" : OPEN;
    if (showsBadStep) {
      this.badStep ??= document.importNode(template.content.children[0] as HTMLElement, true);
      element.after(this.badStep);
    } else this.badStep?.remove();
  }
}
