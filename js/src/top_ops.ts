/** The table of a colouring by numbers. */

import type { Controls } from "./controls";
import { button, html } from "./dom";
import { muted, section, table } from "./panel";
import type { Overlay } from "./scene";
import { jump } from "./values";

const MOST_LISTED = 25;
const VALUE = 2;

/** The ops in a group with the largest numbers, or the smallest. A click on a heading sorts. */
export function topOps(controls: Controls, { levels }: Overlay, group: number): HTMLElement {
  const { graph } = controls;
  const { nodes } = graph.scene;
  const boxes = levels.flatMap(([all, , text, number]) =>
    all.map((node) => ({ node, text, number })),
  );
  const numbered = new Set(boxes.map(({ node }) => node));
  const innermost = boxes.filter(
    ({ node }) => graph.holds(group, node) && !nodes[node].children?.some((c) => numbered.has(c)),
  );
  const pick = (sign: number) =>
    innermost
      .sort((a, b) => sign * (a.number - b.number) || a.node - b.node)
      .slice(0, MOST_LISTED)
      .map(({ node, text }) => {
        const target = graph.nodeTarget(node);
        return { target, text, names: [graph.name(target), graph.path(target)] };
      });
  let rows: ReturnType<typeof pick> = [];
  const holder = html("div");
  const draw = (by: number, sign: number) => {
    if (by === VALUE) rows = pick(sign);
    else
      rows.sort((a, b) => sign * a.names[by].localeCompare(b.names[by], "en", { numeric: true }));
    const heads = ["op", "where", "value"].map((name, column) =>
      button(name + (column === by ? (sign > 0 ? " ▴" : " ▾") : ""), { class: "link" }, () => {
        draw(column, column === by ? -sign : 1)[column].focus();
      }),
    );
    const cells = rows.map(({ target, text, names }) => [
      jump(controls, target),
      muted(names[1]),
      text,
    ]);
    holder.replaceChildren(table(heads, cells));
    heads[by].parentElement?.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    return heads;
  };
  draw(VALUE, -1);
  return section("Top ops", true, () => [holder]);
}
