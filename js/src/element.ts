/** The host: a custom element that replaces its picture with a viewer. */

import { html } from "./dom";
import { LINK_ADDED, type Link, links } from "./models";
import { unpack } from "./scene";
import { Viewer } from "./viewer";

declare const STYLES: string;

function isDarkPage(): boolean {
  const { jpThemeLight, vscodeThemeKind } = document.body.dataset;
  if (jpThemeLight) return jpThemeLight === "false";
  if (vscodeThemeKind) return !vscodeThemeKind.includes("light");
  return matchMedia("(prefers-color-scheme: dark)").matches;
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

    const followTheme = () => viewer.setDark(isDarkPage());
    const themeObserver = new MutationObserver(followTheme);
    themeObserver.observe(document.body, {
      attributeFilter: ["data-jp-theme-light", "data-vscode-theme-kind"],
    });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", followTheme, { signal });
    followTheme();

    const sizeObserver = new ResizeObserver(() => viewer.resized());
    sizeObserver.observe(this);
    signal.addEventListener("abort", () => {
      themeObserver.disconnect();
      sizeObserver.disconnect();
    });

    let link: Link | undefined;
    const findLink = () => {
      const found = links().get(this.dataset.widget ?? "");
      if (!found || found === link) return;
      link = found;
      viewer.attach(found, signal);
    };
    window.addEventListener(LINK_ADDED, findLink, { signal });
    findLink();
    this.dataset.state = "ready";
  }

  disconnectedCallback(): void {
    this.connection?.abort();
  }

  private async start(): Promise<Viewer> {
    const scene = await unpack(this.dataset.scene ?? "");
    const viewer = new Viewer(scene, "page" in this.dataset);
    this.style.height = this.dataset.height ?? "";
    this.attachShadow({ mode: "open" }).append(html("style", {}, STYLES), viewer.element);
    viewer.start(JSON.parse(this.dataset.view ?? ""));
    return viewer;
  }
}

export function define(tag: string): void {
  customElements.define(tag, GraphElement);
}
