import { button, html } from "./dom";
import { type Graph, ROOT, type Target } from "./graph";

const MOST_LISTED = 40;

interface Entry {
  target: Target;
  /** Lower case, each field between two line breaks, so that a whole field can be told. */
  fields: string;
}

/** The search box and its list of hits. */
export class Search {
  readonly input = html("input", {
    type: "search",
    placeholder: "Search ops and values  /",
    "aria-label": "Search ops and values",
    spellcheck: "false",
  });
  private readonly list = html("div", { class: "hits", hidden: true });
  readonly element = html("div", { class: "search" }, this.input, this.list);
  private entries?: Entry[];
  private hits: Target[] = [];
  private current = -1;

  constructor(
    private readonly graph: Graph,
    private readonly go: (target: Target) => void,
  ) {
    this.input.addEventListener("input", () => this.find());
    this.input.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.list.hidden = true;
      if (event.key !== "Enter" || !this.hits.length) return;
      const next = event.shiftKey ? Math.max(0, this.current) - 1 : this.current + 1;
      this.choose((next + this.hits.length) % this.hits.length);
    });
    // Safari does not focus a button that is clicked, and the list would close under the pointer.
    this.list.addEventListener("mousedown", (event) => event.preventDefault());
    this.element.addEventListener("focusout", (event) => {
      if (!this.element.contains(event.relatedTarget as Node)) this.list.hidden = true;
    });
  }

  private choose(hit: number): void {
    this.current = hit;
    this.list.hidden = true;
    this.go(this.hits[hit]);
  }

  private find(): void {
    const query = this.input.value
      .trim()
      .toLowerCase()
      .replace(/(?<=^[\d?x]*[\d?])x(?=[\d?x]+$)/g, "×");
    this.entries ??= this.index();
    const found = query ? this.entries.filter(({ fields }) => fields.includes(query)) : [];
    const isExact = ({ fields }: Entry) => fields.includes(`\n${query}\n`);
    const ranked = [...found.filter(isExact), ...found.filter((entry) => !isExact(entry))];
    this.hits = ranked.map(({ target }) => target);
    this.current = -1;

    const rows = this.hits.slice(0, MOST_LISTED).map((target, hit) => {
      const row = button(this.graph.name(target), {}, () => this.choose(hit));
      row.append(html("span", { class: "muted" }, ` ${this.graph.path(target)}`));
      return row;
    });
    const count = `${this.hits.length.toLocaleString("en")} found`;
    const hint = this.hits.length > 1 ? " · Enter steps through them" : "";
    this.list.replaceChildren(
      html("div", { class: "muted", role: "status" }, count, hint),
      ...rows,
    );
    this.list.hidden = !query;
  }

  private index(): Entry[] {
    const { nodes, ops, values } = this.graph.scene;
    const entry = (target: Target, fields: (string | undefined)[]) => ({
      target,
      fields: `\n${fields.join("\n")}\n`.toLowerCase(),
    });
    const describe = (value: number) => [
      values[value].name,
      values[value].shape,
      values[value].dtype,
    ];
    const named = nodes.flatMap((node, index) => {
      if (index === ROOT || node.form === "op" || (node.children && node.form !== "scope"))
        return [];
      const dotted = node.id.replaceAll("/", ".");
      return [entry(this.graph.nodeTarget(index), [node.name ?? node.label, node.id, dotted])];
    });
    const computing = ops.map((op, index) => {
      const stored = op.inputs.flatMap(([, all]) => all).filter((value) => values[value].role);
      return entry(this.graph.opTarget(index), [
        op.type,
        op.id,
        op.name,
        op.scope?.join("."),
        ...op.outputs.flatMap(([, all]) => all.flatMap(describe)),
        ...stored.filter((value) => values[value].role !== "constant").flatMap(describe),
        ...stored.filter((value) => !this.graph.writer(value)).map((value) => values[value].name),
      ]);
    });
    return [...named, ...computing];
  }
}
