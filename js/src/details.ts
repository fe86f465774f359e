import { button, type Child, html } from "./dom";
import { type Graph, ROOT, type Target } from "./graph";
import type { Link } from "./models";
import { fromKernel } from "./remote";
import type { Op, Slots, Totals, Value } from "./scene";
import { textView } from "./text";

const MOST_LINKS = 4;
const PAGE = 40;
const LONG_TEXT = 90;
const HINT =
  "Click a box for its details, and double-click a group to open it. " +
  "Drag to move; hold Ctrl and scroll to zoom.";

type Side = "producer" | "consumer";
type Listed = [slot: string, value: number];

/** A section whose content is made when it is first opened. */
function fold(summary: Child[], content: () => Child[], open: boolean, style: string): HTMLElement {
  const element = html("details", { open, class: style }, html("summary", {}, ...summary));
  const fill = () => element.append(html("div", {}, ...content()));
  if (open) fill();
  else element.addEventListener("toggle", fill, { once: true });
  return element;
}

function section(title: string, open: boolean, content: () => Child[]): HTMLElement {
  return fold([title], content, open, "section");
}

function muted(text: string | undefined): Child {
  return text && html("span", { class: "muted" }, text);
}

function table(rows: [string, Child][]): HTMLElement {
  const cells = rows.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  return html("dl", {}, ...cells);
}

function paged<T>(items: T[], draw: (item: T) => Node, size = PAGE): Node[] {
  const shown = items.slice(0, size).map(draw);
  if (items.length <= size) return shown;
  const more = button(`${items.length - size} more`, { class: "link" }, () =>
    more.replaceWith(...paged(items.slice(size), draw)),
  );
  return [...shown, more];
}

function flatten(slots: Slots): Listed[] {
  return slots.flatMap(([slot, values]) => values.map((value): Listed => [slot, value]));
}

function amount(total: number, base: number, units: string[], unknown = 0, ops = 1): string {
  if (unknown && unknown >= ops) return "unknown";
  if (unknown && !total) return `unknown for ${unknown} of ${ops} ops`;
  const power = Math.min(units.length - 1, Math.floor(Math.log(total || 1) / Math.log(base)));
  const known = `${Number((total / base ** power).toPrecision(3))}${units[power]}`;
  return unknown ? `at least ${known}; unknown for ${unknown} of ${ops} ops` : known;
}

function costs([ops, parameters, flops, bytes, noFlops, noBytes]: Totals): [string, Child][] {
  return [
    ["parameters", parameters.toLocaleString("en")],
    ["FLOPs", amount(flops, 1000, ["", "K", "M", "G", "T", "P"], noFlops, ops)],
    ["activations", amount(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB"], noBytes, ops)],
  ];
}

/** The panel beside the graph. */
export class Details {
  readonly element = html("aside", {
    "data-panel": "details",
    "aria-label": "Details",
    tabindex: 0,
  });

  constructor(
    private readonly graph: Graph,
    private readonly go: (target: Target) => void,
    private readonly link: () => Link | undefined,
  ) {}

  show(target: Target | undefined): void {
    const parts = target ? [...this.heading(target), ...this.body(target)] : this.overview();
    this.element.replaceChildren(html("div", {}, ...parts));
    this.element.scrollTop = 0;
  }

  private overview(): Child[] {
    const { nodes, ops, title } = this.graph.scene;
    const ends = (form: string, side: "reads" | "writes") =>
      nodes.flatMap((node) => (node.form === form ? (node[side] ?? []) : []));
    return [
      html("h2", {}, title),
      html("p", { class: "muted" }, HINT),
      this.values(
        "Inputs",
        ends("input", "writes").map((value) => ["", value]),
        "consumer",
      ),
      this.values(
        "Outputs",
        ends("output", "reads").map((value) => ["", value]),
        "producer",
      ),
      ...this.totals(ROOT, ops),
    ];
  }

  private heading(target: Target): Child[] {
    const { nodes, ops } = this.graph.scene;
    const node = nodes[target.node];
    const op = target.op === undefined ? undefined : ops[target.op];
    const tag = node.copies
      ? `×${node.copies}`
      : node.children
        ? "group"
        : (node.kind ?? node.form);
    const place = [this.graph.path(target), op?.location].filter(Boolean).join(" · ");
    const forward = this.graph.opById.get(op?.forward ?? "");
    return [
      html(
        "h2",
        {},
        this.graph.name(target),
        html("span", { class: "chip" }, target.op === node.op ? tag : "constant"),
      ),
      place && html("p", { class: "muted" }, place),
      op && html("p", { class: "muted mono" }, [op.name, op.id].filter(Boolean).join(" · ")),
      op?.problem && html("p", { class: "problem" }, op.problem),
      forward !== undefined &&
        html("p", {}, "Gradient of ", this.jump(this.graph.opTarget(forward), "producer")),
    ];
  }

  private body(target: Target): Child[] {
    const { scene } = this.graph;
    const node = scene.nodes[target.node];
    const held = () => scene.ops.filter((op) => this.graph.holds(target.node, op.node));
    const isOwn = target.op === node.op;
    const totals = isOwn && node.children ? this.totals(target.node, held()) : [];
    if (target.op === undefined) {
      const { inputs, outputs } = this.graph.boundary(target.node);
      const listed = (values: Iterable<number>) => [...values].map((value): Listed => ["", value]);
      return [
        this.values("Inputs", listed(node.reads ?? inputs), "producer"),
        this.values("Outputs", listed(node.writes ?? outputs), "consumer"),
        ...totals,
      ];
    }
    const [index, op] = [target.op, scene.ops[target.op]];
    const attrs = (op.attrs ?? []).map(([name, text]): [string, Child] => [
      name,
      this.attribute(text),
    ]);
    return [
      attrs.length > 0 && section("Attributes", attrs.length <= 12, () => [table(attrs)]),
      this.values("Inputs", flatten(op.inputs), "producer"),
      this.values("Outputs", flatten(op.outputs), "consumer"),
      ...totals,
      isOwn && !node.children && section("Cost", false, () => [table(costs(node.totals))]),
      section("As text", false, () => [textView(scene, index, this.link())]),
    ];
  }

  private totals(node: number, ops: Op[]): Child[] {
    const counts = new Map<string, number>();
    for (const { type } of ops) counts.set(type, (counts.get(type) ?? 0) + 1);
    const byCount = [...counts].sort((a, b) => b[1] - a[1]);
    const all = costs(this.graph.scene.nodes[node].totals);
    return [
      section("Totals", true, () => [table([["ops", ops.length.toLocaleString("en")], ...all])]),
      section("Op types", false, () => [table(byCount.map(([type, n]) => [type, String(n)]))]),
    ];
  }

  private attribute(content: string | number): Child {
    if (typeof content === "number") return this.value(["", content], "consumer", false);
    if (content.length <= LONG_TEXT && !content.includes("\n")) return content;
    return fold([`${content.trim().slice(0, 16)}…`], () => [html("pre", {}, content)], false, "");
  }

  private values(title: string, all: Listed[], side: Side): Child {
    const { values } = this.graph.scene;
    const listed = all.filter(([, value]) => values[value].role !== "holder");
    // What an op made and the weights it has are open; what it read is another op's output.
    const draw = (item: Listed) => {
      const { role, alarm } = values[item[1]];
      const isOwn = side === "consumer" || role === "parameter" || alarm === true;
      return this.value(item, side, isOwn && listed.length <= 6);
    };
    return listed.length > 0 && section(title, true, () => paged(listed, draw));
  }

  private value([slot, index]: Listed, side: Side, open: boolean): HTMLElement {
    const value = this.graph.scene.values[index];
    const writer = this.graph.writer(index);
    const ends = side === "consumer" ? this.graph.readersOf(index) : writer ? [writer] : [];
    const type = [value.dtype, value.shape].filter(Boolean).join(" ");
    const summary = [
      muted(slot && `${slot} `),
      html("span", { class: "mono" }, type || "type unknown"),
      ends.length > 0 && (side === "consumer" ? " → " : " ← "),
      ...paged(ends, (end) => this.jump(end, side), MOST_LINKS),
      html("div", { class: "muted mono" }, value.name),
      value.literal !== undefined && html("div", { class: "mono" }, value.literal),
      value.line && html("div", { class: value.alarm ? "alarm" : "muted brief" }, value.line),
      value.absent && html("div", { class: "absent" }, value.absent),
    ];
    if (value.card === undefined && !value.gradCard) {
      return html("div", { class: "value" }, ...summary);
    }
    return fold(summary, () => [this.cards(value, index)], open, "value");
  }

  private cards(value: Value, index: number): Node {
    if (value.card === null) {
      const advice =
        "This card was left out to keep the page small. " +
        "Show the graph in a running notebook, or with a larger card_budget.";
      const show = (reply: Value) => this.cards(reply, index);
      return fromKernel(this.link(), { kind: "cards", value: index }, advice, show);
    }
    // Cards are nbviz's own markup, in which Python has escaped every name.
    const card = (markup: string) => Object.assign(html("div"), { innerHTML: markup });
    const { gradCard } = value;
    return html(
      "div",
      {},
      value.card ? card(value.card) : muted(value.absent),
      gradCard &&
        fold(["Gradient ", muted(value.gradLine)], () => [card(gradCard)], false, "section"),
    );
  }

  private jump(target: Target, side: Side): HTMLElement {
    const attributes = { class: `link ${side}`, title: this.graph.path(target) };
    return button(this.graph.name(target), attributes, () => this.go(target));
  }
}
