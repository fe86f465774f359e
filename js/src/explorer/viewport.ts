/** Which part of a tensor is in sight. Side 0 is the rows, and side 1 the columns. */

import { clamp } from "../dom";
import type { Slice, Span } from "./tensor";

/** In pixels. */
export const LARGEST_CELL = 32;
const POOLED_CELL = 3;

type Pair = [number, number];
const both = <T>(make: (side: number) => T): [T, T] => [make(0), make(1)];

export class Viewport {
  /** A place on every axis. It chooses the slice, too. */
  cursor: number[];
  /** Pixels for each side. */
  room: Pair = [1, 1];
  private starts: Pair = [0, 0];
  /** Values to a pixel, along a side that is not wholly in sight. */
  private density = Infinity;

  constructor(
    readonly sizes: number[],
    public axes: Pair,
  ) {
    this.cursor = sizes.map(() => 0);
  }

  get slice(): Slice {
    const spans = both((side) => {
      const [count, room] = [this.count(side), this.room[side]];
      const step = count > room ? Math.ceil((count * POOLED_CELL) / room) : 1;
      const start = Math.round(this.starts[side]);
      // Cells keep their borders while the view moves.
      const stop = Math.min(this.size(side), Math.ceil((start + count) / step) * step);
      return [this.axes[side], start - (start % step), stop, step] as Span;
    });
    return { index: this.index(this.cursor), spans };
  }

  /** All of the slice through a place, in at most `cells` cells on each side. */
  whole(place = this.cursor, cells = Infinity): Slice {
    const spans = both((side) => {
      const size = this.size(side);
      return [this.axes[side], 0, size, Math.ceil(size / cells) || 1] as Span;
    });
    return { index: this.index(place), spans };
  }

  /** Let an axis run along a side. If the other side has it, they swap. */
  choose(side: number, axis: number): void {
    if (this.axes[1 - side] === axis) this.axes[1 - side] = this.axes[side];
    this.axes[side] = axis;
    this.zoom(0);
  }

  /** `anchor` stays where it is. 0 shows all, and `Infinity` single cells. */
  zoom(factor: number, anchor = this.cursor): void {
    const before = both((side) => this.count(side));
    const all = Math.max(...both((side) => this.size(side) / this.room[side]));
    const density = Math.max(Math.min(this.density, all) / factor, 1 / LARGEST_CELL);
    this.density = density < all ? density : Infinity;
    this.move((side, start) => {
      const held = clamp((anchor[this.axes[side]] ?? 0) + 0.5, start, start + before[side]);
      return held - ((held - start) * this.count(side)) / before[side];
    });
  }

  /** Set where each side starts, from where it does now. */
  move(to: (side: number, start: number) => number): void {
    this.starts = both((side) =>
      clamp(to(side, this.starts[side]), 0, this.size(side) - this.count(side)),
    );
  }

  /** Bring the cursor into sight, or to the middle. */
  follow(toMiddle = false): void {
    this.move((side, start) => {
      const [at, count] = [this.cursor[this.axes[side]] ?? 0, this.count(side)];
      return toMiddle ? at - (count >> 1) : clamp(start, at - count + 1, at);
    });
  }

  step(axis: number, by: number): void {
    if (axis >= 0) this.cursor[axis] = clamp(this.cursor[axis] + by, 0, this.sizes[axis] - 1);
    this.follow();
  }

  private index(place: number[]): number[] {
    return place.map((at, axis) => (this.axes.includes(axis) ? 0 : at));
  }

  private size(side: number): number {
    return this.sizes[this.axes[side]] ?? 1;
  }

  private count(side: number): number {
    return clamp(Math.floor(this.density * this.room[side]), 1, this.size(side));
  }
}
