/** The pointer on the picture. */

import type { Commands } from "./controls";
import type { Graph } from "./graph";
import { settle } from "./motion";

export function nodeAt(graph: Graph, target: EventTarget | null): number | undefined {
  const id = (target as Element).closest("[data-node]")?.getAttribute("data-node");
  return typeof id === "string" ? graph.nodeWithId(id) : undefined;
}

export function listen(viewer: Commands, surface: HTMLElement): void {
  const { graph, camera } = viewer;
  // A click must find the boxes where they are going, not on their way.
  surface.addEventListener("pointerdown", () => settle(surface));
  surface.addEventListener("click", (event) => {
    if (camera.endsDrag || event.detail > 1) return;
    const node = nodeAt(graph, event.target);
    viewer.select(node === undefined ? node : graph.nodeTarget(node));
  });
  surface.addEventListener("dblclick", (event) =>
    viewer.toggle(nodeAt(graph, event.target), camera.locate(event)),
  );
  surface.addEventListener("focusin", ({ target }) => {
    const node = nodeAt(graph, target);
    if (node !== undefined && (target as Element).matches(":focus-visible")) viewer.reveal(node);
  });
}
