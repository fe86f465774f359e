import type { Scene } from "./scene";

export const ROOT = 0;

/** What is selected: a box, and the op in it, if any. A constant is an op in its reader's box. */
export interface Target {
  node: number;
  op?: number;
}

/** Look-ups over a scene. */
export class Graph {
  readonly parents: number[];
  /** The position after the last node that each node holds. */
  readonly ends: number[];
  readonly nodeById = new Map<string, number>();
  readonly opById = new Map<string, number>();
  private readonly writers = new Map<number, Target>();
  private readonly readers = new Map<number, Target[]>();

  constructor(readonly scene: Scene) {
    const { nodes, ops } = scene;
    this.parents = nodes.map(() => -1);
    this.ends = nodes.map((_, index) => index + 1);
    for (let index = nodes.length - 1; index >= 0; index--) {
      for (const child of nodes[index].children ?? []) {
        this.parents[child] = index;
        this.ends[index] = this.ends[child];
      }
    }
    ops.forEach((op, index) => {
      this.opById.set(op.id, index);
      for (const [, values] of op.outputs) {
        for (const value of values) this.writers.set(value, this.opTarget(index));
      }
    });
    nodes.forEach((node, index) => {
      if (index !== ROOT) this.nodeById.set(node.id, index);
      const target = this.nodeTarget(index);
      for (const value of node.writes ?? []) this.writers.set(value, target);
      for (const value of new Set(node.reads)) append(this.readers, value, target);
    });
  }

  nodeTarget(node: number): Target {
    return { node, op: this.scene.nodes[node].op };
  }

  opTarget(op: number): Target {
    return { node: this.scene.ops[op].node, op };
  }

  writer(value: number): Target | undefined {
    return this.writers.get(this.scene.values[value].same ?? value);
  }

  readersOf(value: number): Target[] {
    return this.readers.get(this.scene.values[value].same ?? value) ?? [];
  }

  holds(group: number, node: number): boolean {
    return group <= node && node < this.ends[group];
  }

  /** Outermost first, without the root. */
  ancestors(node: number): number[] {
    const found = [];
    for (let up = this.parents[node]; up > ROOT; up = this.parents[up]) found.unshift(up);
    return found;
  }

  /** The computed values that enter and leave a node. */
  boundary(node: number): { inputs: Set<number>; outputs: Set<number> } {
    const inputs = new Set<number>();
    const outputs = new Set<number>();
    const isOutside = (target: Target) => !this.holds(node, target.node);
    for (const member of this.scene.nodes.slice(node, this.ends[node])) {
      for (const value of member.reads ?? []) {
        const writer = this.writer(value);
        if (writer && isOutside(writer) && !this.scene.values[value].role) inputs.add(value);
      }
      for (const value of member.writes ?? []) {
        if (this.readersOf(value).some(isOutside)) outputs.add(value);
      }
    }
    return { inputs, outputs };
  }

  name({ node, op }: Target): string {
    const box = this.scene.nodes[node];
    return op === undefined || op === box.op ? (box.name ?? box.label) : this.scene.ops[op].type;
  }

  /** Where a target is, in the source's own words if it has any. */
  path({ node, op }: Target): string {
    const scope = op === undefined ? undefined : this.scene.ops[op].scope;
    const groups = this.ancestors(node).filter((group) => !this.scene.nodes[group].copies);
    return (scope ?? groups.map((group) => this.name({ node: group }))).join(" › ");
  }
}

export function append<K, V>(lists: Map<K, V[]>, key: K, item: V): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
