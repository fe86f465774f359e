import { svg } from "./dom";
import type { Frame, Geometry, Route } from "./geometry";
import { type Graph, ROOT } from "./graph";
import { BORDER } from "./scene";
import { closedBox, edge, edgeLabels, openBox } from "./shapes";

/** A visible node. Its elements outlive redraws, so that focus and double-clicks do too. */
interface Drawn {
  holder: SVGGElement;
  box: SVGGElement;
  /** What was last drawn: a frame if open, `null` if closed. */
  frame?: Frame | null;
  content?: { edges: SVGGElement; children: SVGGElement; routes: [Route, SVGGElement][] };
}

/** Keeps the SVG in step with the geometry, redrawing only the groups that changed. */
export class Drawing {
  private readonly drawn = new Map<number, Drawn>();
  private marked: [Element, string][] = [];

  constructor(
    private readonly graph: Graph,
    private readonly geometry: Geometry,
  ) {}

  get element(): SVGGElement {
    return this.entry(ROOT).holder;
  }

  box(node: number): SVGGElement | undefined {
    return this.drawn.get(node)?.box;
  }

  update(index = ROOT): void {
    const { scene } = this.graph;
    const [node, drawn] = [scene.nodes[index], this.entry(index)];
    const isOpen = index === ROOT || this.geometry.open.has(index);
    const frame = isOpen ? this.geometry.frame(index) : null;
    if (frame === drawn.frame) return;
    drawn.frame = frame;
    if (index !== ROOT) {
      drawn.box.replaceChildren(...(frame ? openBox(node, frame) : closedBox(scene, node)));
      if (node.children) drawn.box.setAttribute("aria-expanded", String(isOpen));
    }
    if (frame) this.drawContent(drawn, frame);
    else if (drawn.content) this.dropContent(index, drawn);
  }

  /** Mark a node, with what it reads in one colour and what reads it in another. */
  highlight(selected: number | undefined): void {
    for (const [element, mark] of this.marked) element.classList.remove(mark);
    this.marked = [];
    if (selected === undefined) return;
    const { graph, geometry } = this;
    const mark = (element: Element | undefined, name: string) => {
      element?.classList.add(name);
      if (element) this.marked.push([element, name]);
    };
    const markNode = (node: number, name: string) => mark(this.box(geometry.visible(node)), name);
    const { inputs, outputs } = graph.boundary(selected);
    markNode(selected, "selected");
    for (const value of inputs) markNode(graph.writer(value)?.node ?? selected, "producer");
    for (const value of outputs) {
      for (const { node } of graph.readersOf(value)) {
        if (!graph.holds(selected, node)) markNode(node, "consumer");
      }
    }
    for (const [group, { content }] of this.drawn) {
      const isInside = graph.holds(selected, group);
      for (const [{ value, target }, element] of content?.routes ?? []) {
        const leaves = target === BORDER;
        if (inputs.has(value) && (leaves || isInside || graph.holds(target, selected))) {
          mark(element, "producer");
        } else if (outputs.has(value) && (leaves || !isInside)) mark(element, "consumer");
      }
    }
  }

  private entry(index: number): Drawn {
    const known = this.drawn.get(index);
    if (known) return known;
    const node = this.graph.scene.nodes[index];
    const shade = this.graph.ancestors(index).length % 2 ? " nested" : "";
    const box = svg("g", {
      "data-node": node.id,
      class: `node ${node.form}${shade}${node.problem ? " problem" : ""}`,
      role: "button",
      tabindex: 0,
      "aria-label": [node.name ?? node.label, node.note].join(" ").trim(),
    });
    const drawn = { box, holder: svg("g", {}, index !== ROOT && box) };
    this.drawn.set(index, drawn);
    return drawn;
  }

  private drawContent(drawn: Drawn, frame: Frame): void {
    if (!drawn.content) {
      drawn.content = { edges: svg("g"), children: svg("g"), routes: [] };
      for (const child of frame.boxes.keys()) {
        drawn.content.children.append(this.entry(child).holder);
      }
      drawn.holder.append(drawn.content.edges, drawn.content.children);
    }
    drawn.content.routes = frame.routes.map((route) => [route, edge(route, frame)]);
    drawn.content.edges.replaceChildren(
      ...drawn.content.routes.map(([, element]) => element),
      ...edgeLabels(this.graph.scene, frame),
    );
    for (const [child, { x, y }] of frame.boxes) {
      this.entry(child).holder.setAttribute("transform", `translate(${x} ${y})`);
      this.update(child);
    }
  }

  private dropContent(index: number, drawn: Drawn): void {
    drawn.content?.edges.remove();
    drawn.content?.children.remove();
    drawn.content = undefined;
    for (const other of this.drawn.keys()) {
      if (other !== index && this.graph.holds(index, other)) this.drawn.delete(other);
    }
  }
}
