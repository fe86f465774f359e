/** Tables of the metrics, whose rows lead to their boxes. */

import type { Controls } from "./controls";
import { copiesOf } from "./depth";
import { type Child, html } from "./dom";
import { ROOT } from "./graph";
import { metrics, readings } from "./metrics";
import { muted, section } from "./panel";
import type { Overlay } from "./scene";
import { type Row, Table } from "./table";
import { jump } from "./values";

const TOP_OPS = 25;
const PAGE = 500;
const INDENT = 16;
const LEFT = "text-align:left";

function table(names: string[], numbers: string[], rows: Row[], page: number, sorted = -1) {
  const heads = [...names, ...numbers].map((title, column) => {
    const attributes = { style: column < names.length && LEFT };
    return html("th", { ...attributes, "aria-sort": column === sorted && "descending" }, title);
  });
  const element = html("table", {}, html("thead", {}, html("tr", {}, ...heads)));
  return html("div", { class: "nbviz-table" }, new Table(element, rows, page).element);
}

/** The innermost boxes in a group that have a number, largest first. */
export function topOps(controls: Controls, overlay: Overlay, group: number): HTMLElement {
  const { graph } = controls;
  const found = readings(overlay);
  const rows = [...found].flatMap(([node, { number, text }]): Row | [] => {
    const { children } = graph.scene.nodes[node];
    if (!graph.holds(group, node) || children?.some((child) => found.has(child))) return [];
    const target = graph.nodeTarget(node);
    const name = (content: Child) => html("td", { class: "long", style: LEFT }, content);
    return {
      keys: [graph.name(target), graph.path(target), number],
      children: [],
      isOpen: false,
      order: node,
      draw: () =>
        html(
          "tr",
          {},
          name(jump(controls, target)),
          name(muted(graph.path(target))),
          html("td", {}, text),
        ),
    };
  });
  return section("Top ops", true, () => [table(["op", "where"], ["value"], rows, TOP_OPS, 2)]);
}

/** The outline as a tree, with a column for each metric. A stack's copies are its rows. */
export function outlineTable(controls: Controls): HTMLElement {
  const { graph } = controls;
  const { nodes } = graph.scene;
  const shown = metrics(graph.scene, controls.overlay);
  const columns = shown.map(readings);
  const members = (group: number) =>
    (nodes[group].copies ? copiesOf(graph, group) : (nodes[group].children ?? [])).filter(
      (node) => !["input", "output"].includes(nodes[node].form),
    );
  const row = (node: number, depth: number, isOpen: boolean): Row => {
    const target = graph.nodeTarget(node);
    const inside = members(node);
    const opensNext = isOpen && inside.length < 8;
    const draw = () => {
      const style = `${LEFT};padding-left:${6 + INDENT * depth}px`;
      const note = muted(!nodes[node].children && nodes[node].note ? nodes[node].note : undefined);
      const name = html("td", { style }, jump(controls, target), note);
      const cells = columns.map((column) => html("td", {}, column.get(node)?.text));
      return html("tr", { "data-box": node }, name, ...cells);
    };
    return {
      keys: [graph.name(target), ...columns.map((column) => column.get(node)?.number)],
      children: inside.map((child) => row(child, depth + 1, opensNext && isMain(child, node))),
      isOpen,
      order: node,
      draw,
    };
  };
  const isMain = (node: number, parent: number) =>
    2 * nodes[node].totals[0] > nodes[parent].totals[0];
  const rows = members(ROOT).map((node) => row(node, 0, isMain(node, ROOT)));
  const labels = shown.map(({ label }) => label);
  return table(["name"], labels, rows, PAGE);
}
