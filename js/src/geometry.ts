import { clamp, textWidth } from "./dom";
import { append, type Graph, ROOT } from "./graph";
import { BORDER, type SceneNode } from "./scene";
import { stretch } from "./stretch";

export interface Rect {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Route {
  /** Nodes, or `BORDER`. */
  source: number;
  target: number;
  value: number;
  /** The edge runs straight down each row that it meets, and bends between rows. */
  xs: number[];
  firstRow: number;
  /** False where the edge goes on through a port. */
  starts: boolean;
  ends: boolean;
}

/** An open group's content, measured from the group's top left corner. */
export interface Frame {
  width: number;
  height: number;
  boxes: Map<number, Rect>;
  routes: Route[];
  /** By row number plus one: the ports have a row above and a row below the boxes. */
  bands: { top: number; bottom: number }[];
  inPorts: Map<number, number>;
  outPorts: Map<number, number>;
}

const FAN_STEP = 16;

export function title(node: SceneNode): string {
  return node.copies ? `${node.label}  ×${node.copies}` : node.label;
}

export function titleEnd(node: SceneNode): number {
  return 24 + textWidth(title(node), "bold 13px");
}

/** Where everything is for one set of open groups. Python's layouts are only stretched. */
export class Geometry {
  readonly open = new Set<number>();
  private readonly frames = new Map<number, Frame>();

  constructor(private readonly graph: Graph) {}

  setOpen(group: number, isOpen: boolean): void {
    if (this.open.has(group) === isOpen) return;
    if (isOpen) this.open.add(group);
    else this.open.delete(group);
    for (const stale of [ROOT, ...this.graph.ancestors(group)]) this.frames.delete(stale);
  }

  /** The node itself, or the closed group that hides it. */
  visible(node: number): number {
    return this.graph.ancestors(node).find((group) => !this.open.has(group)) ?? node;
  }

  /** A visible node's place in the whole picture. */
  rect(node: number): Rect {
    if (node === ROOT) {
      const { width, height } = this.frame(ROOT);
      return { x: 0, y: 0, width, height };
    }
    const parent = this.graph.parents[node];
    const origin = this.rect(parent);
    const box = this.frame(parent).boxes.get(node) as Rect;
    return { ...box, x: origin.x + box.x, y: origin.y + box.y };
  }

  frame(group: number): Frame {
    const frame = this.frames.get(group) ?? this.measure(group);
    this.frames.set(group, frame);
    return frame;
  }

  private inner(node: number): Frame | undefined {
    return this.open.has(node) ? this.frame(node) : undefined;
  }

  private measure(group: number): Frame {
    const { nodes, layouts, spacing } = this.graph.scene;
    const { children = [], values = [] } = nodes[group];
    const layout = layouts[nodes[group].layout as number];
    const spans = children.map((child, i) => {
      const { width, stubs = [] } = nodes[child];
      const half = width / 2 + Math.max(0, ...stubs.map(([, stubWidth]) => stubWidth + 12));
      const centre = layout.centres[i];
      return { left: centre - half, right: centre + half, needs: this.inner(child)?.width ?? 0 };
    });
    const move = stretch(spans, layout.width);

    // The title should end before the first edge that comes down through the header.
    const entries = layout.edges.filter(([source]) => source === BORDER);
    const firstEntry = Math.min(move(layout.width), ...entries.map((edge) => move(edge[3][0])));
    const forTitle = group === ROOT ? 0 : titleEnd(nodes[group]) + 8 - firstEntry;
    const margin = Math.max(spacing.padding, forTitle);

    const boxes = new Map<number, Rect>();
    children.forEach((child, i) => {
      const { width, height } = this.inner(child) ?? nodes[child];
      const { left, right } = spans[i];
      const room = this.open.has(child) ? width / 2 : (right - left) / 2;
      const centre = clamp(move(layout.centres[i]), move(left) + room, move(right) - room);
      boxes.set(child, { x: margin + centre - width / 2, y: 0, width, height });
    });

    const frame: Frame = {
      width: move(layout.width) + 2 * margin,
      height: 0,
      boxes,
      routes: [],
      bands: [],
      inPorts: new Map(),
      outPorts: new Map(),
    };
    for (const [from, to, slot, lane] of layout.edges) {
      const [source, target, value] = [children[from] ?? from, children[to] ?? to, values[slot]];
      const xs = lane.map((x) => margin + move(x));
      if (source === BORDER) frame.inPorts.set(value, xs[0]);
      if (target === BORDER) frame.outPorts.set(value, xs[xs.length - 1]);
      const starts = this.join(source, boxes, "outPorts", value, (x) => xs.unshift(x));
      const ends = this.join(target, boxes, "inPorts", value, (x) => xs.push(x));
      const firstRow = layout.rows[from] ?? BORDER;
      frame.routes.push({ source, target, value, xs, firstRow, starts, ends });
    }
    fanOut(frame);
    this.stackRows(frame, layout.rows, group === ROOT);
    return frame;
  }

  /** Add the x at which an edge meets a child. Returns whether the edge stops there. */
  private join(
    child: number,
    boxes: Map<number, Rect>,
    side: "inPorts" | "outPorts",
    value: number,
    add: (x: number) => void,
  ): boolean {
    const box = boxes.get(child);
    if (!box) return false;
    const port = this.inner(child)?.[side].get(value);
    add(box.x + (port ?? box.width / 2));
    return port === undefined;
  }

  private stackRows(frame: Frame, rows: number[], isRoot: boolean): void {
    const { gap, header, padding } = this.graph.scene.spacing;
    const boxes = [...frame.boxes.values()];
    const heights = new Array<number>(Math.max(-1, ...rows) + 3).fill(0);
    heights[0] = isRoot ? 0 : header - padding + 2;
    boxes.forEach((box, i) => {
      heights[rows[i] + 1] = Math.max(heights[rows[i] + 1], box.height);
    });
    // A gap is as tall as the labels, arrowheads and bends in it need.
    const gaps = heights.map(() => padding);
    for (const { xs, firstRow, starts, ends } of frame.routes) {
      for (let i = 0; i + 1 < xs.length; i++) {
        const marks = i === 0 && starts ? gap : i + 2 === xs.length && ends ? gap - 10 : 0;
        const bend = Math.min(2 * gap, 2.2 * Math.sqrt(Math.abs(xs[i + 1] - xs[i])));
        gaps[firstRow + 1 + i] = Math.max(gaps[firstRow + 1 + i], marks, bend);
      }
    }
    let top = 0;
    frame.bands = heights.map((height, i) => {
      const band = { top, bottom: top + height };
      top += height + gaps[i];
      return band;
    });
    frame.height = frame.bands[heights.length - 1].bottom;
    boxes.forEach((box, i) => {
      box.y = frame.bands[rows[i] + 1].top + (heights[rows[i] + 1] - box.height) / 2;
    });
  }
}

/** Spread the edges that meet one side of a box, in the order that keeps them from crossing. */
function fanOut({ routes, boxes }: Frame): void {
  const leaving = new Map<number, Route[]>();
  const arriving = new Map<number, Route[]>();
  for (const route of routes) {
    if (route.starts) append(leaving, route.source, route);
    if (route.ends) append(arriving, route.target, route);
  }
  for (const [node, all] of leaving) {
    all.sort((a, b) => a.xs[1] - b.xs[1]);
    const values = [...new Set(all.map((route) => route.value))];
    const box = boxes.get(node) as Rect;
    const step = box.width / (values.length + 1);
    for (const route of all) route.xs[0] = box.x + step * (values.indexOf(route.value) + 1);
  }
  for (const [node, all] of arriving) {
    const from = (route: Route) => route.xs[route.xs.length - 2];
    all.sort((a, b) => from(a) - from(b));
    const box = boxes.get(node) as Rect;
    const centre = box.x + box.width / 2;
    const step = Math.min(FAN_STEP, (box.width / 2 - 8) / all.length);
    // An edge that comes from straight above stays straight.
    const straight = all.findIndex((route) => Math.abs(from(route) - centre) < 4);
    const middle = straight < 0 ? (all.length - 1) / 2 : straight;
    all.forEach((route, i) => {
      route.xs[route.xs.length - 1] = centre + (i - middle) * step;
    });
  }
}
