import { html } from "./dom";
import type { Link } from "./models";

const PATIENCE_MS = 2500;

/** A place for something that the page left out: the kernel's answer, or how to get it. */
export function fromKernel<Reply>(
  link: Link | undefined,
  request: object,
  advice: string,
  show: (reply: Reply) => Node,
): HTMLElement {
  const status = html("p", { class: "muted" }, link ? "Loading…" : advice);
  const place = html("div", {}, status);
  if (!link) return place;
  const timer = setTimeout(() => {
    if (!link.alwaysAnswers)
      status.textContent = `No answer yet: Python is busy or gone. ${advice}`;
  }, PATIENCE_MS);
  link
    .ask<Reply>(request)
    .then((reply) => place.replaceChildren(show(reply)))
    .catch((error: Error) => status.replaceChildren(error.message))
    .finally(() => clearTimeout(timer));
  return place;
}
