/** The chooser and the legend of a colouring by numbers. */

import { fonts } from "../../nbviz/scene/look.json";
import { button, html, svg } from "./dom";
import { LEGEND } from "./export";
import type { Colouring, Overlay, Scene } from "./scene";

const OWN = "own";
const GUEST = "guest";

export class OverlayPicker {
  readonly select = html("select", { "aria-label": "Colour by" });
  readonly legend = html("div", { class: "legend" });
  private own?: Overlay;
  private guest?: Overlay;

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

  /** Colours from outside, such as a training step's. They are no part of the view. */
  host(guest: Overlay): void {
    this.guest = guest;
    this.set(GUEST);
  }

  get colouring(): Colouring {
    if (this.select.value === GUEST) return "kind";
    return this.select.value === OWN && this.own ? this.own : this.select.value;
  }

  get overlay(): Overlay | undefined {
    const chosen = this.listed[this.select.value];
    return chosen?.levels.length ? chosen : undefined;
  }

  private get listed(): Scene["overlays"] {
    const { own, guest } = this;
    return { ...this.scene.overlays, ...(own && { [OWN]: own }), ...(guest && { [GUEST]: guest }) };
  }

  set(colouring: Colouring): void {
    if (typeof colouring !== "string") this.own = colouring;
    const named = typeof colouring === "string" ? colouring : OWN;
    const chosen = named === "kind" && this.select.value === GUEST ? GUEST : named;
    const { listed } = this;
    const option = (value: string, label: string) => html("option", { value }, `Colour: ${label}`);
    this.select.replaceChildren(
      option("kind", "op kind"),
      ...Object.entries(listed)
        .filter(([name, { levels }]) => levels.length || name === chosen)
        .map(([name, { label }]) => option(name, label)),
    );
    this.select.value = chosen;
    this.legend.hidden = chosen === "kind";
    const { overlay } = this;
    if (!overlay) {
      this.legend.replaceChildren(`This program has no known ${listed[chosen]?.label}.`);
      return;
    }
    const { heat } = this.scene;
    const ramp = html("i", { style: `background:linear-gradient(90deg,${heat}09,${heat}99)` });
    const { title, bounds, swatches } = overlay;
    this.legend.replaceChildren(
      html("div", {}, title),
      ...(bounds ? [html("div", { class: "ramp" }, bounds[0], ramp, bounds[1])] : []),
      ...swatches.map(([colour, meaning]) =>
        html("span", { class: "swatch" }, html("i", { style: `background:${colour}` }), meaning),
      ),
      button("Top ops", { class: "link" }, this.showTable),
    );
  }
}

export function exportedLegend({ title, bounds, swatches }: Overlay, heat: string): SVGGElement {
  const legend = svg("g", { "font-size": fonts.note }, svg("text", { y: 12 }, title));
  if (bounds) {
    const width = LEGEND.width / 10;
    const steps = Array.from({ length: 10 }, (_, i) =>
      svg("rect", { x: i * width, y: 18, width, height: 10, fill: heat, opacity: 0.06 * (i + 1) }),
    );
    legend.append(
      ...steps,
      svg("text", { y: 42 }, bounds[0]),
      svg("text", { x: LEGEND.width, y: 42, "text-anchor": "end" }, bounds[1]),
    );
  }
  const y = bounds ? 48 : 18;
  swatches.forEach(([fill, meaning], i) => {
    legend.append(
      svg("rect", { x: 100 * i, y, width: 10, height: 10, rx: 2, fill }),
      svg("text", { x: 100 * i + 15, y: y + 9 }, meaning),
    );
  });
  return legend;
}
