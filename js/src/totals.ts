/** Costs and counts in the details panel. */

import { units } from "../../nbviz/scene/look.json";
import { type Child, html, withCommas } from "./dom";
import type { Graph } from "./graph";
import { facts, section } from "./panel";
import type { Totals } from "./scene";

function amount(
  total: number,
  base: number,
  names: string[],
  unknown: number,
  ops: number,
): string {
  if (unknown && unknown >= ops) return "unknown";
  const missing = `unknown for ${withCommas(unknown)} of ${withCommas(ops)} ops`;
  if (unknown && !total) return missing;
  const power = Math.min(names.length - 1, Math.floor(Math.log(total || 1) / Math.log(base)));
  const known = `${Number((total / base ** power).toPrecision(3))}${names[power]}`;
  return unknown ? `at least ${known}; ${missing}` : known;
}

export function costs([ops, parameters, flops, bytes, noFlops, noBytes]: Totals): [
  string,
  Child,
][] {
  return [
    ["parameters", withCommas(parameters)],
    ["FLOPs", amount(flops, 1000, units.flops, noFlops, ops)],
    ["activations", amount(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB"], noBytes, ops)],
  ];
}

export function groupTotals(graph: Graph, group: number): Child[] {
  const { nodes, ops } = graph.scene;
  const { totals } = nodes[group];
  const held = ops.filter(({ node }) => graph.holds(group, node));
  const constants = held.length - totals[0];
  const count = withCommas(totals[0]) + (constants ? ` + ${withCommas(constants)} constants` : "");
  const types = () => {
    const counts = new Map<string, number>();
    for (const { type } of held) counts.set(type, (counts.get(type) ?? 0) + 1);
    return [facts([...counts].sort((a, b) => b[1] - a[1]).map(([type, n]) => [type, String(n)]))];
  };
  return [
    section("Totals", true, () => [facts([["ops", count], ...costs(totals)])]),
    section("Op types", false, types),
  ];
}

export function kindLegend({ scene }: Graph): HTMLElement {
  const present = new Set(scene.nodes.map((node) => node.kind));
  const entries = Object.entries(scene.colours)
    .filter(([kind]) => present.has(kind))
    .map(([kind, colour]) => html("li", {}, html("i", { style: `background:${colour}` }), kind));
  return section("Op kinds", true, () => [html("ul", { class: "kinds" }, ...entries)]);
}
