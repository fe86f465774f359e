import type { Controls } from "./controls";
import { button } from "./dom";
import { ROOT, type Target } from "./graph";

const MOST_CRUMBS = 6;

/** The way to the group in focus, and from there to the selection. */
export function crumbs(controls: Controls, top: number, selected?: Target): HTMLElement[] {
  const { graph } = controls;
  const isInside = selected && selected.node !== top && graph.holds(top, selected.node);
  const inFocus = top === ROOT ? [] : [ROOT, ...graph.ancestors(top), top];
  const below = isInside ? graph.ancestors(selected.node).filter((node) => node > top) : [];
  const crumb = (node: number, act: () => void) =>
    button(node === ROOT ? "◂ whole graph" : graph.scene.nodes[node].label, {}, act);
  return [
    ...inFocus.map((node) => crumb(node, () => controls.focusOn(node))),
    ...below
      .slice(-MOST_CRUMBS)
      .map((node) => crumb(node, () => controls.go(graph.nodeTarget(node)))),
  ];
}
