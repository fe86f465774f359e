export interface Span {
  left: number;
  right: number;
  /** How wide the span must be afterwards. */
  needs: number;
}

/**
 * An increasing map of x that gives each span the width it needs and shrinks nothing.
 * Spans above one another share the space that is inserted, so twelve open layers take no more
 * width than one.
 */
export function stretch(spans: Span[], width: number): (x: number) => number {
  const stops = [...new Set([0, width, ...spans.flatMap(({ left, right }) => [left, right])])];
  stops.sort((a, b) => a - b);
  const mirrored = spans.map(({ left, right, needs }) => ({ left: -right, right: -left, needs }));
  const fromLeft = push(stops, spans);
  const fromRight = push(stops.map((x) => -x).reverse(), mirrored).reverse();
  // Each pass leaves the space at one border; their mean puts half at each.
  const moved = stops.map((_, i) => (fromLeft[i] + fromRight[0] - fromRight[i]) / 2);
  return (x) => {
    const next = stops.findIndex((stop) => stop >= x);
    if (next <= 0) return next === 0 ? moved[0] : moved[moved.length - 1];
    const share = (x - stops[next - 1]) / (stops[next] - stops[next - 1]);
    return moved[next - 1] + share * (moved[next] - moved[next - 1]);
  };
}

function push(stops: number[], spans: Span[]): number[] {
  const moved = [0];
  for (let i = 1; i < stops.length; i++) {
    moved[i] = moved[i - 1] + stops[i] - stops[i - 1];
    for (const { left, right, needs } of spans) {
      if (right === stops[i]) moved[i] = Math.max(moved[i], moved[stops.indexOf(left)] + needs);
    }
  }
  return moved;
}
