import type { Camera, Point } from "./camera";
import type { Format } from "./export";
import type { Graph, Target } from "./graph";
import type { Overlay } from "./scene";
import type { Direction, Trace } from "./trace";

/** What the parts of the viewer may know of it and ask of it. */
export interface Controls {
  readonly graph: Graph;
  readonly overlay: Overlay | undefined;
  /** Select a target, opening the groups around it and bringing it into view. */
  go(target: Target): void;
  select(target?: Target): void;
  focusOn(group: number): void;
  trace(value: number, direction: Direction): void;
}

/** What the pointer, the keys and the toolbar may do besides. */
export interface Commands extends Controls {
  readonly element: HTMLElement;
  readonly camera: Camera;
  readonly search: { element: HTMLElement; input: HTMLInputElement };
  readonly picker: { select: HTMLElement };
  readonly panes: { tabs: HTMLElement };
  readonly details: { element: HTMLElement };
  readonly selected?: Target;
  readonly traced?: Trace;
  toggle(group: number | undefined, pointer?: Point): void;
  reveal(node: number): void;
  collapse(): void;
  /** Returns whether they are shown now. */
  switchThumbnails(): boolean;
  endTrace(): void;
  export(format: Format): Promise<void>;
}
