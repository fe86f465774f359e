import { button, html, popupHolder, withCommas } from "./dom";
import { type Graph, ROOT, type Target } from "./graph";

const MOST_LISTED = 40;

interface Entry {
  target: Target;
  /** Lower case, each field between two line breaks, so that a whole field can be told. */
  fields: string;
}

/** Text is found anywhere, whole fields first; `/…/` is a regular expression for one field. */
function matches(entries: Entry[], query: string): Entry[] {
  if (/^\/.+\/$/.test(query)) {
    const pattern = new RegExp(query.slice(1, -1), "im");
    return entries.filter(({ fields }) => pattern.test(fields));
  }
  const text = query.toLowerCase();
  // A shape may be typed as 1x768, [1, 768] or (1, 768).
  const isShape = /^[[(]?[\d?]+( ?[x,×] ?[\d?]+)+[\])]?$/.test(text);
  const wanted = isShape ? (text.match(/[\d?]+/g) as string[]).join("×") : text;
  const found = entries.filter(({ fields }) => fields.includes(wanted));
  const isExact = ({ fields }: Entry) => fields.includes(`\n${wanted}\n`);
  return [...found.filter(isExact), ...found.filter((entry) => !isExact(entry))];
}

/** The search box and its list of hits. */
export class Search {
  readonly input = html("input", {
    type: "search",
    placeholder: "Search ops and values",
    title: "A name, op type, shape, dtype, or /regular expression/",
    "aria-label": "Search ops and values",
    spellcheck: "false",
  });
  private readonly list = html("div", { class: "popup hits", hidden: true });
  readonly element = popupHolder(this.input, this.list);
  private indexed?: Entry[];
  private hits: Target[] = [];
  private current = -1;

  constructor(
    private readonly graph: Graph,
    private readonly go: (target: Target) => void,
  ) {
    this.input.addEventListener("focus", () => setTimeout(() => this.entries));
    this.input.addEventListener("input", () => this.find());
    this.input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !this.hits.length) return;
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

  /** Made when the box gets the focus, which is before the first key. */
  private get entries(): Entry[] {
    this.indexed ??= this.index();
    return this.indexed;
  }

  private choose(hit: number): void {
    this.current = hit;
    this.input.focus({ preventScroll: true });
    this.list.hidden = true;
    this.go(this.hits[hit]);
  }

  private find(): void {
    const query = this.input.value.trim();
    this.current = -1;
    let status: string;
    try {
      this.hits = query ? matches(this.entries, query).map(({ target }) => target) : [];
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
    const listed = this.hits.slice(0, MOST_LISTED).map((target, hit) => ({ target, hit }));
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
      return [
        entry(this.graph.nodeTarget(index), [
          node.name ?? node.label,
          node.id,
          dotted,
          node.note?.split(" · ")[0],
          ...(node.writes ?? []).flatMap(describe),
        ]),
      ];
    });
    const computing = ops.map((op, index) => {
      const stored = op.inputs.flatMap(([, all]) => all).filter((value) => values[value].role);
      return entry(this.graph.opTarget(index), [
        op.type,
        op.id,
        op.name,
        nodes[op.node].note && op.module,
        op.scope?.join("."),
        ...op.outputs.flatMap(([, all]) => all.flatMap(describe)),
        ...stored.filter((value) => values[value].role !== "constant").flatMap(describe),
        ...stored.filter((value) => !this.graph.writer(value)).map((value) => values[value].name),
      ]);
    });
    return [...named, ...computing];
  }
}
