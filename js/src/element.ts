/**
 * The host: a custom element that replaces its picture with a viewer. Its attributes:
 *
 * - `data-scene`, the gzipped document in base64, and `data-view`, the view as JSON
 * - `data-chunks`, the answers that were made ahead, as frames that are packed as the document is
 * - `data-height`, a CSS length
 * - `data-page`, if it fills the page and may take the wheel
 * - `data-widget`, the key of its widget's model
 * - `data-output`, which tells this output from others of the same widget
 * - `data-anchor`, a name under which the page's address carries the view
 */

import { followAddress } from "./address";
import { Chunks } from "./chunks";
import { html, svg } from "./dom";
import { hearPage } from "./keys";
import { LINK_ADDED, type Link, linkOf, reportClearing } from "./models";
import { Answers } from "./remote";
import { unpack, type View } from "./scene";
import { followTheme } from "./theme";
import { Viewer } from "./viewer";

declare const STYLES: string;

const PREFERRED_WIDTH = 1000;

function followWidget(
  viewer: Viewer,
  find: () => Link | undefined,
  signal: AbortSignal,
  shown: { link?: Link },
): void {
  let watched: Link | undefined;
  const attach = () => {
    const link = find();
    if (!link || link === watched) return;
    watched = link;
    link.watch((isPointing) => {
      const view = link.view();
      viewer.show(view);
      if (isPointing) viewer.point(viewer.graph.opWithId(view.selected));
    }, signal);
    // JupyterLab detaches cells as they scroll away; coming back is no news from Python.
    if (link !== shown.link) viewer.show(link.view());
    shown.link = link;
  };
  viewer.onChange = (view) => find()?.push(view);
  window.addEventListener(LINK_ADDED, attach, { signal });
  attach();
}

export class GraphElement extends HTMLElement {
  viewer?: Promise<Viewer>;
  /** Ends all that the page holds of this element, so that a removed output is freed. */
  private connection?: AbortController;
  /** The link whose view has been taken over. */
  private readonly shown: { link?: Link } = {};
  private readonly findLink = () => linkOf(this, this.dataset.widget ?? "");

  async connectedCallback(): Promise<void> {
    this.connection = new AbortController();
    const { signal } = this.connection;
    this.viewer ??= this.start();
    const viewer = await this.viewer;
    if (signal.aborted) return;

    const observer = new ResizeObserver(() => viewer.resized());
    observer.observe(viewer.camera.surface);
    signal.addEventListener("abort", () => observer.disconnect());
    followTheme(viewer.element, signal);
    const { widget, output, anchor } = this.dataset;
    if ("page" in this.dataset) hearPage(viewer, signal);
    if (widget) followWidget(viewer, this.findLink, signal, this.shown);
    if (widget && output) reportClearing(this, widget, output, signal);
    // A page inside a frame, as in JupyterLab's HTML viewer, has no address of its own.
    if (anchor && /^(file|https?):$/.test(location.protocol))
      followAddress(viewer, anchor, this.firstView, signal);
    this.dataset.state = "ready";
  }

  disconnectedCallback(): void {
    this.connection?.abort();
  }

  private get firstView(): View {
    return JSON.parse(this.dataset.view ?? "");
  }

  private async start(): Promise<Viewer> {
    const chunks = new Chunks(() => this.dataset.chunks ?? "");
    const answers = new Answers(chunks, this.findLink);
    const scene = await unpack(this.dataset.scene ?? "", answers);
    const viewer = new Viewer(scene, "page" in this.dataset);
    viewer.element.style.height = this.dataset.height ?? "";
    // The viewer has no width of its own. This asks a parent that fits its content, such as an
    // HBox, for one, and like an image it gives way where there is less.
    const strut = svg("svg", { width: PREFERRED_WIDTH, height: 0, "aria-hidden": "true" });
    strut.style.cssText = "display:block;max-width:100%";
    // The slot holds the picture, which is what gets printed.
    this.attachShadow({ mode: "open" }).append(
      html("style", {}, STYLES),
      strut,
      viewer.element,
      html("slot"),
    );
    viewer.show(this.firstView, true);
    return viewer;
  }
}

export function define(tag: string): void {
  customElements.define(tag, GraphElement);
}
