import { type Graph, ROOT, type Target } from "./graph";
import { placeOf } from "./panel";
import type { Value } from "./scene";
import { Match, matchShape } from "./shape_query";

const SLICE = 4000;
/** As the panel prints it: `h.0 › mlp · GPT2MLP · model.py:12`, or any stretch of that. */
const PLACE = /[›>·]|:\d+$/;

interface Entry {
  /** Lower case, each field between two line breaks, so that a whole field can be told. */
  fields: string;
  /** Positions in `Finder.types`. */
  types: number[];
}

/** Finds named boxes and ops. Each has an entry: first one for each node, then for each op. */
export class Finder {
  private readonly entries: (Entry | undefined)[] = [];
  private readonly count: number;
  /** One value of each dtype and shape, of which even a large graph has few. */
  private readonly types: Value[] = [];
  private readonly typePositions = new Map<string, number>();

  constructor(private readonly graph: Graph) {
    this.count = graph.scene.nodes.length + graph.scene.ops.length;
  }

  /** Index in slices, between frames, so that a large graph is ready by the first key. */
  prepare(): void {
    this.indexUpTo(this.entries.length + SLICE);
    if (this.entries.length < this.count) setTimeout(() => this.prepare());
  }

  /** Text is found anywhere, whole fields first; `/…/` is a regular expression for one field. */
  find(query: string): number[] {
    this.indexUpTo(this.count);
    const match = /^\/.+\/$/.test(query)
      ? this.byPattern(new RegExp(query.slice(1, -1), "im"))
      : this.byText(query.toLowerCase());
    const found: number[][] = [[], [], []];
    this.entries.forEach((entry, index) => {
      const how = entry && match(entry, index);
      if (how) found[how].push(index);
    });
    return found[Match.whole].concat(found[Match.part]);
  }

  target(entry: number): Target {
    const op = entry - this.graph.scene.nodes.length;
    return op < 0 ? this.graph.nodeTarget(entry) : this.graph.opTarget(op);
  }

  private byPattern(pattern: RegExp): (entry: Entry, index: number) => Match {
    const shapes = this.types.map(({ shape }) => shape !== undefined && pattern.test(shape));
    return ({ fields, types }) =>
      pattern.test(fields) || types.some((type) => shapes[type]) ? Match.part : Match.none;
  }

  private byText(text: string): (entry: Entry, index: number) => Match {
    const whole = `\n${text}\n`;
    const shapes = this.types.map((type) => matchShape(text, type));
    const byPlace = PLACE.test(text) && this.byPlace(text);
    return ({ fields, types }, index) => {
      let best = byPlace ? byPlace(this.target(index)) : Match.none;
      if (fields.includes(text))
        best = Math.max(best, fields.includes(whole) ? Match.whole : Match.part);
      for (const type of types) best = Math.max(best, shapes[type]);
      return best;
    };
  }

  private byPlace(text: string): (target: Target) => Match {
    const { graph } = this;
    const spaced = (line: string) => line.toLowerCase().replace(/\s*[›>]\s*/g, " › ");
    const wanted = spaced(text);
    // A number is whole: `h.1` is not the beginning of `h.10`.
    const before = /^\d/.test(wanted) ? "(?<!\\d)" : "";
    const after = /\d$/.test(wanted) ? "(?!\\d)" : "";
    const pattern = new RegExp(before + wanted.replace(/[^\w\s]/g, "\\$&") + after);
    return (target) => {
      const named = spaced(`${graph.path(target)} › ${graph.name(target)}`);
      if (named === wanted || named.endsWith(` › ${wanted}`)) return Match.whole;
      const crumbs = graph.ancestors(target.node).map((group) => graph.scene.nodes[group].label);
      const lines = [
        named,
        crumbs.join(" › ").toLowerCase(),
        ...placeOf(graph, target).map(spaced),
      ];
      return lines.some((line) => pattern.test(line)) ? Match.part : Match.none;
    };
  }

  private indexUpTo(end: number): void {
    for (let entry = this.entries.length; entry < Math.min(end, this.count); entry++) {
      const op = entry - this.graph.scene.nodes.length;
      this.entries.push(op < 0 ? this.nodeEntry(entry) : this.opEntry(op));
    }
  }

  private nodeEntry(index: number): Entry | undefined {
    const node = this.graph.scene.nodes[index];
    if (index === ROOT || node.form === "op" || (node.children && node.form !== "scope")) return;
    const { name, label, id, note, writes = [] } = node;
    // A group's note begins with its class. That of an input or output is its type.
    const module = node.children && note?.split(" · ")[0];
    const typed = node.children ? [] : (node.reads ?? []).concat(writes);
    return this.entry([name ?? label, id, id.replaceAll("/", "."), module], typed);
  }

  private opEntry(index: number): Entry {
    const { nodes, ops, values } = this.graph.scene;
    const op = ops[index];
    const fields = [op.type, op.id, op.name, nodes[op.node].note && op.module, op.scope?.join(".")];
    const own: number[] = [];
    for (const [, all] of op.outputs) for (const value of all) own.push(value);
    for (const [, all] of op.inputs) {
      for (const value of all) {
        const { role } = values[value];
        if (role && (role !== "constant" || !this.graph.writer(value))) own.push(value);
      }
    }
    return this.entry(fields, own);
  }

  private entry(fields: (string | undefined)[], values: number[]): Entry {
    const types = values.map((index) => {
      const value = this.graph.scene.values[index];
      fields.push(value.name, value.dtype);
      const key = `${value.dtype} ${value.shape}`;
      if (!this.typePositions.has(key)) this.typePositions.set(key, this.types.push(value) - 1);
      return this.typePositions.get(key) as number;
    });
    return { fields: ["", ...fields, ""].join("\n").toLowerCase(), types };
  }
}
