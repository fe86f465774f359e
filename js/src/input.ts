/** The pointer and the keyboard on the picture. */

import type { Point } from "./camera";
import { ZOOM_STEP } from "./camera";
import { settle } from "./motion";
import type { Viewer } from "./viewer";

const PAN_STEP = 80;
const ARROWS: Record<string, Point> = {
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
};

export function listen(viewer: Viewer, surface: HTMLElement): void {
  const { graph, camera } = viewer;
  const nodeAt = ({ target }: Event) => {
    const id = (target as Element).closest("[data-node]")?.getAttribute("data-node");
    return typeof id === "string" ? graph.nodeWithId(id) : undefined;
  };
  const select = (node?: number) =>
    viewer.select(node === undefined ? node : graph.nodeTarget(node));

  // A click must find the boxes where they are going, not on their way.
  surface.addEventListener("pointerdown", () => settle(surface));
  surface.addEventListener("click", (event) => {
    if (!camera.endsDrag && event.detail < 2) select(nodeAt(event));
  });
  surface.addEventListener("dblclick", (event) =>
    viewer.toggle(nodeAt(event), camera.locate(event)),
  );
  surface.addEventListener("focusin", (event) => {
    const node = nodeAt(event);
    if (node !== undefined && (event.target as Element).matches(":focus-visible"))
      viewer.reveal(node);
  });
  surface.addEventListener("keydown", (event) => {
    const [node, arrow] = [nodeAt(event), ARROWS[event.key]];
    const actions: Record<string, () => void> = {
      Enter: () => {
        select(node);
        viewer.toggle(node);
      },
      " ": () => select(node),
      Escape: () => {
        viewer.endTrace();
        select();
      },
      "/": () => viewer.search.input.focus(),
      f: () => camera.fit(),
      "+": () => camera.zoom(ZOOM_STEP),
      "-": () => camera.zoom(1 / ZOOM_STEP),
    };
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (arrow && event.shiftKey) camera.pan(-arrow.x * PAN_STEP, -arrow.y * PAN_STEP);
    else if (arrow)
      neighbour(surface, event.target as Element, arrow)?.focus({ preventScroll: true });
    else if (event.key in actions) actions[event.key]();
    else return;
    event.preventDefault();
  });
}

/** The nearest box in a direction, by the middle of its top edge; from no box, the selected one. */
function neighbour(surface: HTMLElement, from: Element, direction: Point): SVGElement | null {
  const boxes = [...surface.querySelectorAll<SVGElement>("[data-node]")];
  if (from === surface) return surface.querySelector<SVGElement>(".selected") ?? boxes[0] ?? null;
  const place = (node: Element) => (node.querySelector(".box") as Element).getBoundingClientRect();
  const start = place(from);
  let [best, least] = [null as SVGElement | null, Infinity];
  for (const box of boxes) {
    const { x, y, width } = place(box);
    const [right, down] = [x + width / 2 - start.x - start.width / 2, y - start.y];
    const gap = Math.max(0, x - start.right, start.x - x - width);
    const ahead = direction.y ? direction.y * down : direction.x * Math.sign(right) * gap;
    const aside = direction.y ? gap : Math.abs(down);
    if (ahead > 1 && ahead + 3 * aside < least) [best, least] = [box, ahead + 3 * aside];
  }
  return best;
}
