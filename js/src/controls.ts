import type { Graph, Target } from "./graph";
import type { Link } from "./models";
import type { Overlay } from "./scene";
import type { Direction } from "./trace";

/** What the parts of the viewer may know of it and ask of it. */
export interface Controls {
  readonly graph: Graph;
  readonly link: Link | undefined;
  readonly overlay: Overlay | undefined;
  /** Select a target, opening the groups around it and bringing it into view. */
  go(target: Target): void;
  select(target?: Target): void;
  focusOn(group: number): void;
  trace(value: number, direction: Direction): void;
}
