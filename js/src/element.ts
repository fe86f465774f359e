/**
 * The host: a custom element that replaces its picture with a viewer. Its attributes:
 *
 * - `data-scene`, the gzipped document in base64, and `data-view`, the view as JSON
 * - `data-shelf`, the crates of cards and texts, each packed as the document is
 * - `data-height`, a CSS length
 * - `data-page`, if it fills the page and may take the wheel
 * - `data-widget`, the key of its widget's model
 * - `data-anchor`, a name under which the page's address carries the selected op
 */

import { html } from "./dom";
import { LINK_ADDED, links } from "./models";
import { unpack, type View } from "./scene";
import { Shelf } from "./shelf";
import { Viewer } from "./viewer";

declare const STYLES: string;

const DARK_SYSTEM = "(prefers-color-scheme: dark)";

function isDarkPage(): boolean {
  const { jpThemeLight, vscodeThemeKind } = document.body.dataset;
  if (jpThemeLight) return jpThemeLight === "false";
  if (vscodeThemeKind) return !vscodeThemeKind.includes("light");
  return matchMedia(DARK_SYSTEM).matches;
}

function followTheme(viewer: Viewer, signal: AbortSignal): void {
  const apply = () => viewer.element.classList.toggle("dark", isDarkPage());
  const observer = new MutationObserver(apply);
  observer.observe(document.body, {
    attributeFilter: ["data-jp-theme-light", "data-vscode-theme-kind"],
  });
  signal.addEventListener("abort", () => observer.disconnect());
  matchMedia(DARK_SYSTEM).addEventListener("change", apply, { signal });
  apply();
}

function followWidget(viewer: Viewer, key: string, signal: AbortSignal): void {
  let isWatching = false;
  const attach = () => {
    const link = links().get(key);
    if (!link || (isWatching && link === viewer.link)) return;
    // JupyterLab detaches cells as they scroll away; coming back is no news from Python.
    const isNew = link !== viewer.link;
    [viewer.link, isWatching] = [link, true];
    viewer.onChange = (view) => link.push(view);
    link.watch(() => viewer.show(link.view()), signal);
    if (isNew) viewer.show(link.view());
  };
  window.addEventListener(LINK_ADDED, attach, { signal });
  attach();
}

function followAddress(viewer: Viewer, anchor: string, signal: AbortSignal): void {
  const apply = () => {
    const op = viewer.graph.opWithId(new URLSearchParams(location.hash.slice(1)).get(anchor));
    if (!op) return;
    viewer.go(op);
    viewer.element.scrollIntoView({ block: "center" });
  };
  viewer.onChange = ({ selected }: View) => {
    const fragment = selected === null ? anchor : new URLSearchParams({ [anchor]: selected });
    history.replaceState(null, "", `#${fragment}`);
  };
  window.addEventListener("hashchange", apply, { signal });
  apply();
}

class GraphElement extends HTMLElement {
  private viewer?: Promise<Viewer>;
  /** Ends all that the page holds of this element, so that a removed output is freed. */
  private connection?: AbortController;

  async connectedCallback(): Promise<void> {
    this.connection = new AbortController();
    const { signal } = this.connection;
    this.viewer ??= this.start();
    const viewer = await this.viewer;
    if (signal.aborted) return;

    const observer = new ResizeObserver(() => viewer.resized());
    observer.observe(viewer.camera.surface);
    signal.addEventListener("abort", () => observer.disconnect());
    followTheme(viewer, signal);
    const { widget, anchor } = this.dataset;
    if (widget) followWidget(viewer, widget, signal);
    // A page inside a frame, as in JupyterLab's HTML viewer, has no address of its own.
    if (anchor && /^(file|https?):$/.test(location.protocol)) followAddress(viewer, anchor, signal);
    this.dataset.state = "ready";
  }

  disconnectedCallback(): void {
    this.connection?.abort();
  }

  private async start(): Promise<Viewer> {
    const scene = await unpack(this.dataset.scene ?? "", new Shelf(() => this.dataset.shelf ?? ""));
    const viewer = new Viewer(scene, "page" in this.dataset);
    viewer.element.style.height = this.dataset.height ?? "";
    // The slot holds the picture, which is what gets printed.
    this.attachShadow({ mode: "open" }).append(
      html("style", {}, STYLES),
      viewer.element,
      html("slot"),
    );
    viewer.show(JSON.parse(this.dataset.view ?? ""), true);
    return viewer;
  }
}

export function define(tag: string): void {
  customElements.define(tag, GraphElement);
}
