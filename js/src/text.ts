import { button, html } from "./dom";
import type { Graph, Target } from "./graph";
import type { Texts } from "./requests";
import type { Scene } from "./scene";

const LINES_PER_CHUNK = 400;
/** The text of a program lists its ops in the order of `Scene.ops`. */
const OP_TEXT = /^ {2}ops \{\n.*?^ {2}\}\n?/gms;

/** The text of the whole program, over the picture. */
export class TextPane {
  readonly element = html("div", { class: "text-pane", hidden: true });
  readonly button = button("Text", { "aria-pressed": "false" }, () =>
    this.toggle(this.element.hidden !== false),
  );
  private text?: SwitchedText;

  constructor(private readonly graph: Graph) {}

  /** Scroll to an op, or to the first of a group. With no text of it, give way to the picture. */
  goTo(target: Target): void {
    if (this.element.hidden) return;
    const { graph } = this;
    const op = target.op ?? graph.scene.ops.findIndex(({ node }) => graph.holds(target.node, node));
    if (this.text && op >= 0) this.text.mark(op, this.element);
    else this.toggle(false);
  }

  private toggle(isOn: boolean): void {
    this.text = undefined;
    this.element.hidden = !isOn;
    this.button.setAttribute("aria-pressed", String(isOn));
    const draw = (texts: Texts) => {
      const text = new SwitchedText(texts);
      if (!this.element.hidden) this.text = text;
      return text.element;
    };
    this.element.replaceChildren(...(isOn ? [load(this.graph.scene, null, draw)] : []));
  }
}

/** `to_string` of an op. */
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
    const fill = () => this.body.replaceChildren(...chunks(this.text));
    this.box.addEventListener("change", fill);
    fill();
  }

  /** Mark an op, and bring it to the middle of `pane`. */
  mark(op: number, pane: HTMLElement): void {
    const { text } = this;
    const { 0: own, index } = [...text.matchAll(OP_TEXT)][op];
    const mark = html("mark", {}, own);
    const [before, after] = [text.slice(0, index), text.slice(index + own.length)];
    this.body.replaceChildren(...chunks(before), mark, ...chunks(after));
    // `scrollIntoView` would move the notebook too.
    const [inner, outer] = [mark.getBoundingClientRect(), pane.getBoundingClientRect()];
    pane.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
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
