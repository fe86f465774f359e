import { type Graph, ROOT, type Target } from "./graph";

const SLICE = 4000;

/** Finds named boxes and ops. Each has an entry: first one for each node, then for each op. */
export class Finder {
  /** Lower case, each field between two line breaks, so that a whole field can be told. */
  private readonly entries: string[] = [];
  private readonly count: number;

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
    const pattern = /^\/.+\/$/.test(query) && new RegExp(query.slice(1, -1), "im");
    const text = query.toLowerCase();
    // A shape may be typed as 1x768, [1, 768] or (1, 768).
    const isShape = /^[[(]?[\d?]+( ?[x,×] ?[\d?]+)+[\])]?$/.test(text);
    const wanted = isShape ? (text.match(/[\d?]+/g) as string[]).join("×") : text;
    const whole = `\n${wanted}\n`;
    const [exact, partial]: number[][] = [[], []];
    this.entries.forEach((fields, entry) => {
      if (fields && (pattern ? pattern.test(fields) : fields.includes(wanted)))
        (fields.includes(whole) ? exact : partial).push(entry);
    });
    return exact.concat(partial);
  }

  target(entry: number): Target {
    const op = entry - this.graph.scene.nodes.length;
    return op < 0 ? this.graph.nodeTarget(entry) : this.graph.opTarget(op);
  }

  private indexUpTo(end: number): void {
    for (let entry = this.entries.length; entry < Math.min(end, this.count); entry++) {
      const op = entry - this.graph.scene.nodes.length;
      const fields = op < 0 ? this.nodeFields(entry) : this.opFields(op);
      this.entries.push(fields.length ? ["", ...fields, ""].join("\n").toLowerCase() : "");
    }
  }

  private nodeFields(index: number): (string | undefined)[] {
    const node = this.graph.scene.nodes[index];
    if (index === ROOT || node.form === "op" || (node.children && node.form !== "scope")) return [];
    const { name, label, id, note, writes = [] } = node;
    const fields = [name ?? label, id, id.replaceAll("/", "."), note?.split(" · ")[0]];
    for (const value of writes) fields.push(...this.valueFields(value));
    return fields;
  }

  private opFields(index: number): (string | undefined)[] {
    const { nodes, ops, values } = this.graph.scene;
    const op = ops[index];
    const fields = [op.type, op.id, op.name, nodes[op.node].note && op.module, op.scope?.join(".")];
    for (const [, all] of op.outputs)
      for (const value of all) fields.push(...this.valueFields(value));
    for (const [, all] of op.inputs) {
      for (const value of all) {
        const { role, name } = values[value];
        if (role && role !== "constant") fields.push(...this.valueFields(value));
        else if (role && !this.graph.writer(value)) fields.push(name);
      }
    }
    return fields;
  }

  private valueFields(index: number): (string | undefined)[] {
    const { name, shape, dtype } = this.graph.scene.values[index];
    return [name, shape, dtype];
  }
}
