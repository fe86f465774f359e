/**
 * The host of a watched run: a custom element around its graph's. Its attributes:
 *
 * - `data-run`, the gzipped frame of its numbers in base64
 * - `data-boxes`, for each module and weight its nodes in the graph, as JSON
 * - `data-height`, a CSS length, if it fills the page
 * - `data-key`, which names a live run, and `data-feed`, while newer steps may come
 */

import { html } from "../dom";
import type { GraphElement } from "../element";
import { followTheme } from "../theme";
import type { Viewer } from "../viewer";
import { LinkedGraph } from "./linked";
import { unpackRun } from "./run";
import { type Choice, Timeline } from "./timeline";

declare const STYLES: string;

const FED = "nbviz-fed";
/** By key. Python replaces a live view when it has a new graph to show. */
const choices = new Map<string, Choice>();
const feeds = new Map<string, string>();

class FeedElement extends HTMLElement {
  connectedCallback(): void {
    feeds.set(this.dataset.key ?? "", this.dataset.run ?? "");
    window.dispatchEvent(new Event(FED));
  }

  disconnectedCallback(): void {
    const { key = "", run } = this.dataset;
    if (feeds.get(key) === run) feeds.delete(key);
  }
}

class HistoryElement extends HTMLElement {
  private timeline?: Promise<Timeline>;
  private connection?: AbortController;
  private packed?: string;

  async connectedCallback(): Promise<void> {
    this.connection = new AbortController();
    const { signal } = this.connection;
    this.timeline ??= this.start();
    const timeline = await this.timeline;
    if (signal.aborted) return;
    followTheme(timeline.element, signal);
    if ("feed" in this.dataset) window.addEventListener(FED, () => this.load(timeline), { signal });
    await this.load(timeline);
    this.dataset.state = "ready";
  }

  disconnectedCallback(): void {
    this.connection?.abort();
  }

  private async load(timeline: Timeline): Promise<void> {
    const fed = "feed" in this.dataset ? feeds.get(this.dataset.key ?? "") : undefined;
    const packed = fed ?? this.packed ?? this.dataset.run ?? "";
    if (packed === this.packed) return;
    this.packed = packed;
    const run = await unpackRun(packed);
    if (packed === this.packed) timeline.show(run);
  }

  private async start(): Promise<Timeline> {
    // While a page is being parsed, an element is connected before it has its content.
    if (document.readyState === "loading")
      await new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
    const element = this.firstElementChild as GraphElement;
    await customElements.whenDefined(element.localName);
    while (!element.viewer) await new Promise(requestAnimationFrame);
    const viewer: Viewer = await element.viewer;
    const { key, boxes, height } = this.dataset;
    const choice = choices.get(key ?? "") ?? {};
    if (key) choices.set(key, choice);
    const named = new Map<string, number[]>(JSON.parse(boxes ?? "[]"));
    const graph = new LinkedGraph(element, viewer, named, this.querySelector("template"));
    const timeline = new Timeline(graph, choice);
    timeline.element.classList.toggle("page", Boolean(height));
    this.style.setProperty("--height", height ?? "auto");
    this.dataset.lmSuppressShortcuts = "true";
    this.attachShadow({ mode: "open" }).append(
      element.shadowRoot?.querySelector("style")?.cloneNode(true) ?? "",
      html("style", {}, STYLES),
      html("slot", { class: height ? "graph fills" : "graph" }),
      timeline.element,
      html("slot", { name: "picture" }),
    );
    return timeline;
  }
}

export function define(tag: string): void {
  customElements.define(tag, HistoryElement);
  customElements.define(`${tag}-feed`, FeedElement);
}
