/** The one way to ask for anything that the scene lacks, whoever answers. */

import type { Chunks } from "./chunks";
import { html } from "./dom";
import type { Asker, Requests } from "./requests";

const PATIENCE_MS = 2500;

type Fields<Kind extends keyof Requests> = Requests[Kind][0];
type Reply<Kind extends keyof Requests> = Requests[Kind][1];

export class Answers {
  /** `link` is looked up each time, because a kernel comes and goes. */
  constructor(
    private readonly chunks: Chunks,
    readonly link: () => Asker | undefined,
  ) {}

  /** The page's answer, or else Python's. With neither, `advice` is the error. */
  async ask<Kind extends keyof Requests>(
    kind: Kind,
    fields: Fields<Kind>,
    advice: string,
  ): Promise<Reply<Kind>> {
    const request = { kind, ...fields };
    const ahead = await this.chunks.find(request);
    if (ahead !== undefined) return ahead as Reply<Kind>;
    const link = this.link();
    if (!link) throw new Error(advice);
    return link.ask(request);
  }

  /** A place in the page that shows the answer when it comes, or else why it does not. */
  show<Kind extends keyof Requests>(
    kind: Kind,
    fields: Fields<Kind>,
    advice: string,
    draw: (reply: Reply<Kind>) => Node,
  ): HTMLElement {
    const status = html("p", { class: "muted" }, this.link() && "Loading…");
    const place = html("div", {}, status);
    const timer = setTimeout(() => {
      if (this.link() && !this.link()?.alwaysAnswers)
        status.textContent = `No answer yet: Python is busy or gone. ${advice}`;
    }, PATIENCE_MS);
    this.ask(kind, fields, advice)
      .then((reply) => place.replaceChildren(draw(reply)))
      .catch((error: Error) => status.replaceChildren(error.message))
      .finally(() => clearTimeout(timer));
    return place;
  }
}
