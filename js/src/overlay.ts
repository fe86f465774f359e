/** The chooser, the legend and the table of a colouring by numbers. */

import type { Controls } from "./controls";
import { button, html, svg } from "./dom";
import { LEGEND } from "./export";
import { muted, section, table } from "./panel";
import type { Colouring, Overlay, Scene } from "./scene";
import { jump } from "./values";

const MOST_LISTED = 25;
const OWN = "own";
const LABELS: Record<string, string> = {
  kind: "op kind",
  parameters: "parameters",
  flops: "FLOPs",
  memory: "memory",
  range: "activation range",
  gradient: "gradient norm",
  [OWN]: "your numbers",
};

export class OverlayPicker {
  readonly select = html("select", { "aria-label": "Colour by" });
  readonly legend = html("div", { class: "legend" });
  private own?: Overlay;

  constructor(
    private readonly scene: Scene,
    changed: () => void,
    private readonly showTable: () => void,
  ) {
    this.select.addEventListener("change", () => {
      this.set(this.colouring);
      changed();
    });
  }

  get colouring(): Colouring {
    return this.select.value === OWN && this.own ? this.own : this.select.value;
  }

  get overlay(): Overlay | undefined {
    return this.select.value === OWN ? this.own : this.scene.overlays[this.select.value];
  }

  set(colouring: Colouring): void {
    if (typeof colouring !== "string") this.own = colouring;
    const chosen = typeof colouring === "string" ? colouring : OWN;
    const names = ["kind", ...Object.keys(this.scene.overlays), ...(this.own ? [OWN] : []), chosen];
    this.select.replaceChildren(
      ...[...new Set(names)].map((value) => html("option", { value }, `Colour: ${LABELS[value]}`)),
    );
    this.select.value = chosen;
    this.legend.hidden = chosen === "kind";
    const { overlay } = this;
    if (!overlay) {
      this.legend.replaceChildren(`This program has no known ${LABELS[chosen]}.`);
      return;
    }
    const { heat } = this.scene;
    const ramp = html("i", { style: `background:linear-gradient(90deg,${heat}09,${heat}99)` });
    this.legend.replaceChildren(
      html("div", {}, overlay.title),
      html("div", { class: "ramp" }, overlay.bounds[0], ramp, overlay.bounds[1]),
      button("Top ops", { class: "link" }, this.showTable),
    );
  }
}

export function exportedLegend({ title, bounds: [low, high] }: Overlay, heat: string): SVGGElement {
  const width = LEGEND.width / 10;
  const steps = Array.from({ length: 10 }, (_, i) =>
    svg("rect", { x: i * width, y: 18, width, height: 10, fill: heat, opacity: 0.06 * (i + 1) }),
  );
  return svg(
    "g",
    { "font-size": 11 },
    svg("text", { y: 12 }, title),
    ...steps,
    svg("text", { y: 42 }, low),
    svg("text", { x: LEGEND.width, y: 42, "text-anchor": "end" }, high),
  );
}

/** The ops in a group with the largest numbers. A click on a heading sorts by it. */
export function topOps(controls: Controls, { levels }: Overlay, group: number): HTMLElement {
  const { graph } = controls;
  const { nodes } = graph.scene;
  const boxes = levels.flatMap(([all, , text, number]) =>
    all.map((node) => ({ node, text, number })),
  );
  const numbered = new Set(boxes.map(({ node }) => node));
  const rows = boxes
    .filter(
      ({ node }) => graph.holds(group, node) && !nodes[node].children?.some((c) => numbered.has(c)),
    )
    .sort((a, b) => b.number - a.number || a.node - b.node)
    .slice(0, MOST_LISTED)
    .map(({ node, text, number }) => {
      const target = graph.nodeTarget(node);
      return { target, text, keys: [graph.name(target), graph.path(target), number] };
    });
  const holder = html("div");
  const draw = (by: number, sign: number) => {
    rows.sort(({ keys: { [by]: a } }, { keys: { [by]: b } }) =>
      typeof a === "number" && typeof b === "number"
        ? sign * (a - b)
        : sign * String(a).localeCompare(String(b), "en", { numeric: true }),
    );
    const heads = ["op", "where", "value"].map((name, column) =>
      button(name + (column === by ? (sign > 0 ? " ▴" : " ▾") : ""), { class: "link" }, () => {
        draw(column, column === by ? -sign : 1)[column].focus();
      }),
    );
    const cells = rows.map(({ target, text, keys }) => [
      jump(controls, target),
      muted(String(keys[1])),
      text,
    ]);
    holder.replaceChildren(table(heads, cells));
    heads[by].parentElement?.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    return heads;
  };
  draw(2, -1);
  return section("Top ops", true, () => [holder]);
}
