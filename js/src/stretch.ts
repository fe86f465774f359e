import { append } from "./graph";

/** A box, or the place where an edge passes a row. */
export interface Item {
  row: number;
  x: number;
  /** The room that it needs on each side of `x`. */
  left: number;
  right: number;
}

const CLEARANCE = 12;

/**
 * Push items apart until those that have grown fit, and return where each `x` of the layout went.
 * Items with the same x move as one, so straight edges stay straight and no row changes its order.
 */
export function stretch(items: Item[]): Map<number, number> {
  const mirrored = items.map(({ row, x, left, right }) => ({
    row,
    x: -x,
    left: right,
    right: left,
  }));
  const [pushedRight, pushedLeft] = [push(items), push(mirrored)];
  // Either result fits, so their mean does too, and it grows evenly to both sides.
  return new Map(
    [...pushedRight].map(([x, moved]) => [x, (moved - (pushedLeft.get(-x) as number)) / 2]),
  );
}

function push(items: Item[]): Map<number, number> {
  const columns = new Map<number, Item[]>();
  for (const item of items.toSorted((a, b) => a.x - b.x)) append(columns, item.x, item);
  const rowEnds = new Map<number, number>();
  const moved = new Map<number, number>();
  for (const [x, column] of columns) {
    const limits = column.map(
      ({ row, left }) => (rowEnds.get(row) ?? -Infinity) + CLEARANCE + left,
    );
    const place = Math.max(x, ...limits);
    moved.set(x, place);
    for (const { row, right } of column) rowEnds.set(row, place + right);
  }
  return moved;
}
