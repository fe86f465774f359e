import { html } from "./dom";
import type { Graph, Target } from "./graph";
import type { Texts } from "./requests";
import type { Scene } from "./scene";

const LINES_PER_CHUNK = 400;
const LINE = /[^\n]*\n/g;
/** Paddle's text of a program lists its ops in the order of `Scene.ops`. */
const OP_TEXT = /^ {2}ops \{\n.*?^ {2}\}\n?/gms;

/** The text of the whole program, over the picture. */
export class TextPane {
  readonly element = html("div", { class: "text-pane", hidden: true });
  private text?: SwitchedText;

  constructor(private readonly graph: Graph) {}

  /** Scroll to an op, or to the first of a group. Returns whether there is a text of it. */
  goTo(target: Target): boolean {
    const { graph } = this;
    const op = target.op ?? graph.scene.ops.findIndex(({ node }) => graph.holds(target.node, node));
    return op >= 0 && !!this.text?.mark(op, this.element);
  }

  toggle(isOn: boolean, selected?: Target): void {
    this.text = undefined;
    this.element.hidden = !isOn;
    const draw = (texts: Texts) => {
      const text = new SwitchedText(texts);
      if (!this.element.hidden) this.text = text;
      if (selected) requestAnimationFrame(() => this.goTo(selected));
      return text.element;
    };
    this.element.replaceChildren(...(isOn ? [load(this.graph.scene, null, draw)] : []));
  }
}

/** The text of an op. */
export function textView(scene: Scene, op: number): HTMLElement {
  return load(scene, op, (texts) => new SwitchedText(texts).element);
}

function load(scene: Scene, op: number | null, draw: (texts: Texts) => Node): HTMLElement {
  const advice = "The text was left out to keep this page small. Call to_string(False) in Python.";
  return scene.answers.show("text", { op }, advice, draw);
}

/** A text with its details switch. */
class SwitchedText {
  private readonly box = html("input", { type: "checkbox" });
  private readonly body = html("pre", { tabindex: 0 });
  readonly element = html(
    "div",
    { class: "text" },
    html("label", {}, this.box, " With details"),
    this.body,
  );

  constructor(private readonly texts: Texts) {
    this.body.classList.toggle("lines", texts.lines !== undefined);
    const fill = () => this.body.replaceChildren(...chunks(this.text));
    this.box.addEventListener("change", fill);
    fill();
  }

  /** Mark an op, and bring it to the middle of `pane`. */
  mark(op: number, pane: HTMLElement): boolean {
    const { text } = this;
    const line = this.texts.lines?.split(" ")[op];
    const found = [...text.matchAll(line ? LINE : OP_TEXT)][Number(line ?? op)];
    if (!found) return false;
    const { 0: own, index } = found;
    const mark = html("mark", {}, own);
    const [before, after] = [text.slice(0, index), text.slice(index + own.length)];
    this.body.replaceChildren(...chunks(before), mark, ...chunks(after));
    // `scrollIntoView` would move the notebook too.
    const [inner, outer] = [mark.getBoundingClientRect(), pane.getBoundingClientRect()];
    pane.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
    return true;
  }

  private get text(): string {
    const { plain, detailed = plain } = this.texts;
    return this.box.checked ? detailed : plain;
  }
}

/** In chunks, the browser lays out only what is on screen of a text of many megabytes. */
function chunks(text: string): HTMLElement[] {
  const lines = text.split(/(?<=\n)/);
  const made = [];
  for (let start = 0; start < lines.length; start += LINES_PER_CHUNK) {
    const own = lines.slice(start, start + LINES_PER_CHUNK);
    made.push(
      html("div", { style: `contain-intrinsic-height:auto ${own.length}lh` }, own.join("")),
    );
  }
  return made;
}
