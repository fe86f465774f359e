/** Slices of the cells that a page holds. */

import {
  type Cells,
  cellCount,
  level,
  type Numbers,
  product,
  type Slice,
  type Source,
  type Tensor,
} from "./tensor";

export function storedSource(tensor: Tensor, sizes: number[]): Source {
  const { center, pooled } = tensor;
  const cells = tensor.cells as Cells;
  /** Calls `visit` with each value's place among the cells, and that of its cell in the slice. */
  const walk = ({ index, spans }: Slice, visit: (at: number, cell: number) => void) => {
    const stride = (axis: number) => product(sizes.slice(axis + 1));
    const [[rows, top, bottom, down], [columns, left, right, across]] = spans;
    const [rowStride, columnStride, width] = [stride(rows), stride(columns), cellCount(spans[1])];
    const corner = index.reduce((sum, place, axis) => sum + place * stride(axis), 0);
    for (let row = top; row < bottom; row++)
      for (let column = left; column < right; column++)
        visit(
          corner + row * rowStride + column * columnStride,
          Math.floor((row - top) / down) * width + Math.floor((column - left) / across),
        );
  };

  const slice = async (wanted: Slice) => {
    const picks = new Int32Array(product(wanted.spans.map(cellCount)));
    const farthest = new Float64Array(picks.length).fill(-2);
    walk(wanted, (at, cell) => {
      const distance = cells.blank?.[at] ? -1 : Math.abs(level(cells, at) - center);
      // NaN wins, and then stays.
      if (distance > farthest[cell] || Number.isNaN(distance)) {
        farthest[cell] = distance;
        picks[cell] = at;
      }
    });
    const take = ([name, all]: [string, Numbers]) => [
      name,
      (all.constructor as Int32ArrayConstructor).from(picks, (at) => all[at] as number),
    ];
    return Object.fromEntries(Object.entries(cells).map(take));
  };

  const statistics = async (wanted: Slice) => {
    let [min, max, mean, count, nan, inf] = [Infinity, -Infinity, 0, 0, 0, 0];
    walk(wanted, (at) => {
      const value = level(cells, at);
      if (cells.blank?.[at]) return;
      if (Number.isFinite(value)) {
        min = Math.min(min, value);
        max = Math.max(max, value);
        count++;
        mean += value / count - mean / count;
      } else if (Number.isNaN(value)) nan++;
      else inf++;
    });
    return count ? { min, max, mean, nan, inf } : { min: null, max: null, mean: null, nan, inf };
  };

  return pooled ? { slice } : { slice, statistics };
}
