/** The anywidget module. It is sent with every widget, so it holds no viewer and no scene. */

import { readFrame } from "./frames";
import { LINK_ADDED, type Link, links } from "./models";

interface Model {
  get<T>(name: string): T;
  set(name: string, value: unknown): void;
  save_changes(): void;
  on(event: string, listener: Listener): void;
  off(event: string, listener: Listener): void;
  send(content: object): void;
  /** Only JupyterLab's has a `kernel`, which is null in a notebook without one. */
  widget_manager: { kernel?: { id: string; hasComm?(id: string): boolean } | null };
}

type Listener = (message: Message, buffers: DataView[]) => void;

interface Message {
  /** Of the request whose answer is in the buffer. */
  id?: number;
  /** Python asks whether this output, whose cell was deleted, has come back. */
  deleted?: string;
}

const CHANGES = "change:selected change:expanded change:focus change:_colouring";
const POINTING = "change:_times_selected";

function connect(model: Model): Link & Required<Pick<Link, "isLive" | "release">> {
  let isPushing = false;
  const { kernel } = model.widget_manager;
  return {
    kernel: kernel?.id,
    isLive: () => kernel !== null && (kernel?.hasComm?.(model.get("_key")) ?? true),
    release(output) {
      if (!document.querySelector(`[data-output="${output}"]`)) model.send({ removed: output });
    },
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
      for (const events of [CHANGES, POINTING]) {
        const hear = () => isPushing || listener(events === POINTING);
        model.on(events, hear);
        signal.addEventListener("abort", () => model.off(events, hear));
      }
    },
    ask: (request) =>
      new Promise<DataView>((resolve) => {
        // Random, as several browser tabs may share the kernel.
        const id = Math.random();
        const hear: Listener = (message, buffers) => {
          if (message.id !== id) return;
          model.off("msg:custom", hear);
          resolve(buffers[0]);
        };
        model.on("msg:custom", hear);
        model.send({ id, request });
      }).then(({ buffer, byteOffset, byteLength }) =>
        readFrame(new Uint8Array(buffer, byteOffset, byteLength)),
      ),
  };
}

export default {
  initialize({ model }: { model: Model }) {
    const key = model.get<string>("_key");
    const link = connect(model);
    links().set(key, link);
    model.on("msg:custom", ({ deleted }) => deleted && link.release(deleted));
    window.dispatchEvent(new Event(LINK_ADDED));
    return () => links().get(key) === link && links().delete(key);
  },
  render({ model, el }: { model: Model; el: HTMLElement }) {
    el.textContent = "Waiting for the kernel to send the graph…";
    el.style.flexGrow = "1";
    const link = connect(model);
    if (!link.isLive()) return;
    link
      .ask<string>({ kind: "page" })
      .then((page) => el.replaceChildren(document.createRange().createContextualFragment(page)))
      .catch((error: Error) => el.replaceChildren(error.message));
    // A container's model outlives its output, and keeps the elements that it had.
    return () => el.replaceChildren();
  },
};
