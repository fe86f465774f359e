import { button, html, popupHolder, withCommas } from "./dom";
import { Finder } from "./finder";
import type { Graph, Target } from "./graph";

const MOST_LISTED = 40;

/** The search box and its list of hits. */
export class Search {
  readonly input = html("input", {
    type: "search",
    placeholder: "Search",
    title: "A name, op type, path, shape, dtype, or /regular expression/",
    "aria-label": "Search ops and values",
    spellcheck: "false",
  });
  private readonly list = html("div", { class: "popup hits", hidden: true });
  private readonly position = html("span", { class: "muted position", role: "status" });
  readonly element = popupHolder(
    html("div", { class: "search" }, this.input, this.position),
    this.list,
  );
  private readonly finder: Finder;
  private hits: number[] = [];
  private current = -1;

  constructor(
    private readonly graph: Graph,
    private readonly go: (target: Target) => void,
  ) {
    this.finder = new Finder(graph);
    for (const type of ["pointerenter", "focus"])
      this.input.addEventListener(type, () => this.finder.prepare(), { once: true });
    this.input.addEventListener("input", () => this.find());
    this.input.addEventListener("keydown", (event) => {
      // With one of these keys, Enter runs the notebook's cell.
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key !== "Enter" || !this.hits.length) return;
      event.preventDefault();
      const next = event.shiftKey ? Math.max(0, this.current) - 1 : this.current + 1;
      this.choose((next + this.hits.length) % this.hits.length);
    });
    this.element.addEventListener("keydown", (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step || !this.hits.length) return;
      event.preventDefault();
      this.list.hidden = false;
      const stops = [this.input, ...this.list.querySelectorAll("button")];
      stops[stops.indexOf(event.target as HTMLButtonElement) + step]?.focus();
    });
  }

  private choose(hit: number): void {
    this.current = hit;
    this.position.textContent = `${withCommas(hit + 1)} of ${withCommas(this.hits.length)}`;
    this.input.focus({ preventScroll: true });
    this.list.hidden = true;
    this.go(this.finder.target(this.hits[hit]));
  }

  private find(): void {
    const query = this.input.value.trim();
    this.current = -1;
    this.position.textContent = "";
    let status: string;
    try {
      this.hits = query ? this.finder.find(query) : [];
      const hint = this.hits.length > 1 ? " · Enter steps through them" : "";
      status = `${withCommas(this.hits.length)} found${hint}`;
    } catch (error) {
      [this.hits, status] = [[], (error as SyntaxError).message];
    }
    this.list.replaceChildren(
      html("div", { class: "muted", role: "status" }, status),
      ...this.tree(),
    );
    this.list.hidden = !query;
  }

  /** The first hits, under the groups that hold them. */
  private tree(): HTMLElement[] {
    const { graph } = this;
    const listed = this.hits
      .slice(0, MOST_LISTED)
      .map((entry, hit) => ({ target: this.finder.target(entry), hit }));
    const headed = new Set<number>();
    const indent = (depth: number) => `padding-left:${10 + 12 * depth}px`;
    return listed
      .sort((a, b) => a.target.node - b.target.node)
      .flatMap(({ target, hit }) => {
        const groups = graph.ancestors(target.node).filter((g) => !graph.scene.nodes[g].copies);
        const heads = groups.flatMap((node, depth) =>
          headed.has(node)
            ? []
            : html("div", { class: "muted", style: indent(depth) }, graph.name({ node })),
        );
        for (const node of [...groups, target.node]) headed.add(node);
        const row = button(graph.name(target), { style: indent(groups.length) }, () =>
          this.choose(hit),
        );
        row.append(
          html("span", { class: "muted" }, ` ${graph.scene.nodes[target.node].note ?? ""}`),
        );
        return [...heads, row];
      });
  }
}
