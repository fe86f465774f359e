/** The mouse, a finger and the keys, on the plot. */

import type { Plot } from "./plot";
import type { Viewport } from "./viewport";

const DRAG_PIXELS = 4;
const ARROWS: Record<string, [side: number, sign: number]> = {
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
  ArrowLeft: [1, -1],
  ArrowRight: [1, 1],
};

export interface Commands {
  readonly view: Viewport;
  readonly plot: Plot;
  readonly slices: { axis: number };
  /** Tell the value under the pointer or, with no event, that at the cursor again. */
  hover(event?: MouseEvent): void;
  /** Draw the viewport. `isPointing` if the user has moved the cursor. */
  update(isPointing?: boolean): void;
  zoom(factor: number, anchor?: number[]): void;
  copy(): void;
}

export function listenToPointer(explorer: Commands): void {
  const { view, plot } = explorer;
  const { surface } = plot;
  let held: PointerEvent | undefined;
  let isDragging = false;
  surface.onpointerdown = (event) => {
    [held, isDragging] = [event.button ? undefined : event, false];
    surface.setPointerCapture(event.pointerId);
  };
  surface.onpointermove = (event) => {
    const moved = held ? [event.clientY - held.clientY, event.clientX - held.clientX] : [0, 0];
    isDragging ||= Math.hypot(...moved) > DRAG_PIXELS;
    if (!held || !isDragging) return explorer.hover(event);
    held = event;
    view.move((side, start) => start - moved[side] * plot.density(side));
    explorer.update();
  };
  surface.onlostpointercapture = () => {
    held = undefined;
  };
  surface.onpointerleave = () => explorer.hover();
  surface.onclick = (event) => {
    if (isDragging) return;
    view.cursor = plot.placeAt(event) ?? view.cursor;
    explorer.update(true);
  };
  surface.ondblclick = (event) => explorer.zoom(event.shiftKey ? 1 / 4 : 4, plot.placeAt(event));
  surface.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // The page scrolls.
    event.preventDefault();
    explorer.zoom(2 ** (-event.deltaY / 100), plot.placeAt(event));
  };
}

export function keyAction(explorer: Commands, event: KeyboardEvent): (() => void) | undefined {
  const { view, slices } = explorer;
  const step = (axis: number, by: number) => () => {
    view.step(axis, event.shiftKey ? 10 * by : by);
    explorer.update(true);
  };
  const [side, sign] = ARROWS[event.key] ?? [];
  if (sign) {
    const [axis, , , cell] = view.slice.spans[side];
    return step(axis, sign * cell);
  }
  return {
    PageUp: step(slices.axis, -1),
    PageDown: step(slices.axis, 1),
    "+": () => explorer.zoom(2),
    "=": () => explorer.zoom(2),
    "-": () => explorer.zoom(1 / 2),
    f: () => explorer.zoom(0),
    Enter: () => explorer.zoom(Infinity),
    c: () => explorer.copy(),
  }[event.key];
}
