import { html } from "./dom";
import type { Link } from "./models";
import { fromKernel } from "./remote";
import type { Scene, Texts } from "./scene";

const LINES_PER_CHUNK = 400;

/** `to_string` of an op, or of the program if `op` is null, with its details switch. */
export function textView(scene: Scene, op: number | null, link: Link | undefined): HTMLElement {
  const stored = (op === null ? scene : scene.ops[op]).text;
  if (stored) return scene.shelf.show(stored, withSwitch);
  const advice = "The text was left out to keep this page small. Call to_string(False) in Python.";
  return fromKernel(link, { kind: "text", op }, advice, withSwitch);
}

function withSwitch({ plain, detailed = plain }: Texts): HTMLElement {
  const box = html("input", { type: "checkbox" });
  const body = html("pre", { tabindex: 0 });
  const fill = () => {
    // In chunks, the browser lays out only what is on screen of a text of many megabytes.
    const lines = (box.checked ? detailed : plain).split(/(?<=\n)/);
    body.replaceChildren();
    for (let start = 0; start < lines.length; start += LINES_PER_CHUNK) {
      body.append(html("div", {}, lines.slice(start, start + LINES_PER_CHUNK).join("")));
    }
  };
  box.addEventListener("change", fill);
  fill();
  return html("div", { class: "text" }, html("label", {}, box, " With details"), body);
}
