/** How a viewer, which arrives as plain HTML, finds its widget's model on the page. */

import type { View } from "./scene";

export interface Link {
  view(): View;
  /** Tell Python what the user did. */
  push(view: View): void;
  /** Hear what Python did, until the signal aborts. */
  watch(listener: () => void, signal: AbortSignal): void;
  /** Rejects when Python has an error to report; stays pending while the kernel is busy or gone. */
  ask<Reply>(request: object): Promise<Reply>;
  /** Whether every request ends in a reply or an error, however long it takes. */
  alwaysAnswers?: true;
}

export const LINK_ADDED = "nbviz-link-added";

export function links(): Map<string, Link> {
  const page = globalThis as { nbvizLinks?: Map<string, Link> };
  page.nbvizLinks ??= new Map();
  return page.nbvizLinks;
}
