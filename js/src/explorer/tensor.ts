/** What `nbviz/tensors/cards/explorer/` tells of a tensor, and the requests that it answers. */

export type Numbers = Float32Array | Float64Array | Int32Array | BigInt64Array;

/** Values in row-major order. */
export interface Cells {
  values: Numbers;
  imaginary?: Numbers;
  /** 1 where a cell is masked, or was not read. */
  blank?: Numbers;
}

export interface Tensor {
  title: string;
  dtype: string;
  shape: number[];
  names: string[];
  /** Those of a long axis are filled in as slices come. */
  labels: (string[] | null)[];
  /** The axes that run over rows and columns at first. -1 is none. */
  axes: [rows: number, columns: number];
  marks: [name: string, index: number[]][];
  /** The ends of the card's colour scale, or `null` if its facets have one each. */
  scale: [low: number, high: number] | null;
  /** RGBA: a ramp from blue to red, and then the colours of `OFF_SCALE`. */
  palette: Uint8Array;
  /** A pooled cell has the value that is farthest from this. */
  center: number;
  note: string;
  isRounded: boolean;
  /** All values, or the pooled ones. Without them, ask for slices. */
  cells?: Cells;
  /** Each axis of `cells` then runs over a group of the tensor's axes, a step at a time. */
  pooled?: { groups: number[][]; steps: number[]; advice: string; isReadable: boolean };
}

/** A run along an axis, in cells of `step` values. */
export type Span = [axis: number, start: number, stop: number, step: number];

export interface Slice {
  /** The place on each axis that has no span. */
  index: number[];
  spans: [rows: Span, columns: Span];
}

/** Of finite values. */
export interface Statistics {
  min: number | null;
  max: number | null;
  mean: number | null;
  nan: number;
  inf: number;
}

/** `Of` tells Python which tensor is meant. */
export interface TensorRequests<Of = object> {
  /** The tensor with as many cells as a page has room for. */
  tensor: [Of, Tensor];
  /** The tensor with no cells, once Python has found it as it was when its card was drawn. */
  open: [Of, Tensor];
  /** With the labels of long axes that are in it. */
  slice: [Of & Slice, { cells: Cells; labels: [axis: number, start: number, labels: string[]][] }];
  statistics: [Of & Slice, Statistics];
}

export type Ask = <Kind extends keyof TensorRequests>(
  kind: Kind,
  fields: TensorRequests[Kind][0],
) => Promise<TensorRequests[Kind][1]>;

export interface Source {
  slice(slice: Slice): Promise<Cells>;
  statistics?(slice: Slice): Promise<Statistics>;
}

export const cellCount = ([, start, stop, step]: Span) => Math.ceil((stop - start) / step);
export const product = (sizes: number[]) => sizes.reduce((all, size) => all * size, 1);
export const range = (length: number) => [...Array(length).keys()];

/** The number that colours a cell. */
export function level({ values, imaginary }: Cells, at: number): number {
  const real = Number(values[at]);
  if (!imaginary) return real;
  const other = Number(imaginary[at]);
  return Number.isNaN(real) || Number.isNaN(other) ? Number.NaN : Math.hypot(real, other);
}
