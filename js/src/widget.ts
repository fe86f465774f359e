/** The anywidget module. It is sent with every widget, so it holds no viewer and no scene. */

import { LINK_ADDED, type Link, links } from "./models";

interface Model {
  get<T>(name: string): T;
  set(name: string, value: unknown): void;
  save_changes(): void;
  on(event: string, listener: (message: Answer) => void): void;
  off(event: string, listener: (message: Answer) => void): void;
  send(content: object): void;
}

interface Answer {
  id: number;
  reply: never;
  error?: string;
}

const CHANGES = "change:selected change:expanded change:focus change:_colouring";

function connect(model: Model): Link {
  let isPushing = false;
  return {
    view: () => ({
      selected: model.get("selected"),
      expanded: model.get("expanded"),
      focus: model.get("focus"),
      colouring: model.get("_colouring"),
    }),
    push({ selected, expanded, focus, colouring }) {
      // Other views of the same widget keep their own place; only Python moves them all.
      isPushing = true;
      model.set("selected", selected);
      model.set("expanded", expanded);
      model.set("focus", focus);
      model.set("_colouring", colouring);
      isPushing = false;
      model.save_changes();
    },
    watch(listener, signal) {
      const hear = () => isPushing || listener();
      model.on(CHANGES, hear);
      signal.addEventListener("abort", () => model.off(CHANGES, hear));
    },
    ask: (request) =>
      new Promise((resolve, reject) => {
        // Random, as several browser tabs may share the kernel.
        const id = Math.random();
        const hear = (answer: Answer) => {
          if (answer.id !== id) return;
          model.off("msg:custom", hear);
          if (answer.error) reject(new Error(answer.error));
          else resolve(answer.reply);
        };
        model.on("msg:custom", hear);
        model.send({ ...request, id });
      }),
  };
}

export default {
  initialize({ model }: { model: Model }) {
    const key = model.get<string>("_key");
    links().set(key, connect(model));
    window.dispatchEvent(new Event(LINK_ADDED));
    return () => links().delete(key);
  },
  render({ model, el }: { model: Model; el: HTMLElement }) {
    el.textContent = "Waiting for the kernel to send the graph…";
    connect(model)
      .ask<string>({ kind: "html" })
      .then((page) => el.replaceChildren(document.createRange().createContextualFragment(page)));
  },
};
