/** The axes that are explored. They are the tensor's own, unless only pooled cells are at hand. */

import { product, range, type Tensor } from "./tensor";

/** On each axis, the first place and the last. */
export type Region = [first: number, last: number][];

export class Axes {
  readonly sizes: number[];
  /** How many places of the tensor each place on an axis stands for. */
  readonly steps: number[];
  private readonly groups: number[][];
  private readonly lengths: number[];

  constructor(private readonly tensor: Tensor) {
    const { shape, pooled } = tensor;
    this.groups = pooled?.groups ?? range(shape.length).map((axis) => [axis]);
    this.steps = pooled?.steps ?? shape.map(() => 1);
    this.lengths = this.groups.map((group) => product(group.map((axis) => shape[axis])));
    this.sizes = this.lengths.map((length, axis) => Math.ceil(length / this.steps[axis]));
  }

  name(axis: number): string {
    return this.groups[axis].map((own) => this.tensor.names[own] || `axis ${own}`).join(", ");
  }

  labels(axis: number): string[] | null {
    const isOwn = this.groups[axis]?.length === 1 && this.steps[axis] === 1;
    return isOwn ? this.tensor.labels[this.groups[axis][0]] : null;
  }

  /** Where an index of the tensor is. */
  place(index: number[]): number[] {
    const { shape } = this.tensor;
    const flat = (group: number[]) => group.reduce((at, own) => at * shape[own] + index[own], 0);
    return this.groups.map((group, axis) => Math.floor(flat(group) / this.steps[axis]));
  }

  /** The smallest part of the tensor around a region, and how many values the region has. */
  within(region: Region): [Region, number] {
    const { shape } = this.tensor;
    const own: Region = shape.map(() => [0, 0]);
    let count = 1;
    this.groups.forEach((group, axis) => {
      const step = this.steps[axis];
      const first = region[axis][0] * step;
      const last = Math.min((region[axis][1] + 1) * step, this.lengths[axis]) - 1;
      count *= last - first + 1;
      let [inner, isSpread] = [this.lengths[axis], false];
      for (const each of group) {
        inner /= shape[each];
        const [low, high] = [first, last].map((at) => Math.floor(at / inner) % shape[each]);
        own[each] = isSpread ? [0, shape[each] - 1] : [low, high];
        isSpread ||= low !== high;
      }
    });
    return [own, count];
  }
}

/** As Python writes it. */
export function indexText(region: Region): string {
  const part = ([first, last]: number[]) => (first === last ? first : `${first}:${last + 1}`);
  return `[${region.map(part).join(", ")}]`;
}

/** The start of what an index names, or `undefined` if the tensor has no such place. */
export function parseIndex(text: string, shape: number[]): number[] | undefined {
  const parts = text.replace(/^.*\[|\].*$/g, "").split(",");
  const index = parts.map((part, axis) => {
    const at = Number(part.split(":")[0]);
    return at < 0 ? at + shape[axis] : at;
  });
  const isInside = (at: number, axis: number) =>
    Number.isInteger(at) && at >= 0 && at < shape[axis];
  return index.length === shape.length && index.every(isInside) ? index : undefined;
}
