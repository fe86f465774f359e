/** Building blocks of the details panel. */

import { button, type Child, html } from "./dom";
import type { Graph, Target } from "./graph";

const PAGE = 40;

/** A disclosure whose content is made when it is first opened. */
export function fold(
  summary: Child[],
  content: () => Child[],
  open = false,
  style = "",
): HTMLElement {
  const element = html("details", { open, class: style }, html("summary", {}, ...summary));
  const fill = () => element.append(html("div", {}, ...content()));
  if (open) fill();
  else element.addEventListener("toggle", fill, { once: true });
  return element;
}

export function section(title: string, open: boolean, content: () => Child[]): HTMLElement {
  return fold([title], content, open, "section");
}

export function muted(text: string | undefined): Child {
  return text && html("span", { class: "muted" }, text);
}

/** The two lines under a heading: where the target is, and what its op is called. */
export function placeOf(graph: Graph, target: Target): [place: string, names: string] {
  const op = target.op === undefined ? undefined : graph.scene.ops[target.op];
  const line = (...parts: (string | undefined)[]) => parts.filter(Boolean).join(" · ");
  return [line(graph.path(target), op?.module, op?.location), line(op?.name, op?.id)];
}

export function facts(rows: [string, Child][]): HTMLElement {
  const cells = rows.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  return html("dl", {}, ...cells);
}

export function table(head: Child[], rows: Child[][]): HTMLTableElement {
  const line = (tag: "th" | "td", cells: Child[]) =>
    html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  return html("table", { class: "grid" }, line("th", head), ...rows.map((row) => line("td", row)));
}

export function paged<T>(items: T[], draw: (item: T) => Node, size = PAGE): Node[] {
  const shown = items.slice(0, size).map(draw);
  if (items.length <= size) return shown;
  const more = button(`${items.length - size} more`, { class: "link" }, () => {
    const next = paged(items.slice(size), draw);
    more.replaceWith(...next);
    const first = next[0] as HTMLElement;
    (first.querySelector<HTMLElement>("button, summary") ?? first).focus({ preventScroll: true });
  });
  return [...shown, more];
}
