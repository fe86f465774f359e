/** How a viewer, which arrives as plain HTML, finds its widget's model on the page. */

import type { Asker } from "./requests";
import type { View } from "./scene";

export interface Link extends Asker {
  view(): View;
  /** Tell Python what the user did. */
  push(view: View): void;
  /** Hear what Python did, until the signal aborts. `isPointing` if it has set the selection. */
  watch(listener: (isPointing: boolean) => void, signal: AbortSignal): void;
  /** False for good once the kernel is gone, or the widget closed. */
  isLive?(): boolean;
  /** The id of the kernel, where the page tells. */
  kernel?: string;
  /** Tell Python that the output of this `data-output` has been removed, unless a copy remains. */
  release?(output: string): void;
}

export const LINK_ADDED = "nbviz-link-added";
/** nbviz's JupyterLab extension gives each notebook this attribute, with the id of its kernel. */
export const KERNEL_ATTRIBUTE = "data-nbviz-kernel";

export function links(): Map<string, Link> {
  const page = globalThis as { nbvizLinks?: Map<string, Link> };
  page.nbvizLinks ??= new Map();
  return page.nbvizLinks;
}

/** A copy of a notebook has the same keys as the original, but not its kernel. */
export function linkOf(element: Element, key: string): Link | undefined {
  const link = links().get(key);
  const kernel = element.closest(`[${KERNEL_ATTRIBUTE}]`)?.getAttribute(KERNEL_ATTRIBUTE);
  const isForeign = link?.kernel && typeof kernel === "string" && kernel !== link.kernel;
  return isForeign || link?.isLive?.() === false ? undefined : link;
}

/** The kernel is not told when the user clears a cell's outputs. */
export function reportClearing(element: Element, key: string, output: string, signal: AbortSignal) {
  const area = element.closest(".jp-OutputArea");
  if (!area?.matches(".jp-Cell-outputArea")) return;
  const report = () => area.isConnected && linkOf(area, key)?.release?.(output);
  signal.addEventListener("abort", () => setTimeout(report));
}
