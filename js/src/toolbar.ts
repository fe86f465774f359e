import { ZOOM_STEP } from "./camera";
import type { Commands } from "./controls";
import { button, html, popupHolder } from "./dom";

/** One row at any width of a notebook: what a graph is, and how to look at it. */
export function toolbar(viewer: Commands): HTMLElement {
  const { title, subtitle } = viewer.graph.scene;
  const facts = subtitle.split(/(?= · )/).map((fact) => html("span", { class: "muted" }, fact));
  return html(
    "div",
    { class: "toolbar" },
    html(
      "div",
      { class: "heading", title: `${title} · ${subtitle}` },
      html("b", {}, title),
      ...facts,
    ),
    viewer.search.element,
    viewer.picker.select,
    viewer.panes.tabs,
    menu(viewer),
  );
}

/** What acts on the picture alone, in the line above it. */
export function graphTools(viewer: Commands): HTMLElement {
  const { camera, graph } = viewer;
  const pressed = { title: "A thumbnail of each box's output", "aria-pressed": "true" };
  const values = button("Values", pressed, () =>
    values.setAttribute("aria-pressed", String(viewer.switchThumbnails())),
  );
  return html(
    "div",
    { class: "tools" },
    graph.scene.thumbnails && values,
    button("Collapse", { title: "Close every group" }, () => viewer.collapse()),
    button("Fit", { title: "Show the whole graph" }, () => camera.fit()),
    button("−", { "aria-label": "Zoom out" }, () => camera.zoom(1 / ZOOM_STEP)),
    button("+", { "aria-label": "Zoom in" }, () => camera.zoom(ZOOM_STEP)),
  );
}

function menu(viewer: Commands): HTMLElement {
  const item = (text: string, act: () => void) =>
    button(text, { "aria-label": text }, () => {
      opener.focus();
      items.hidden = true;
      act();
    });
  const items = html(
    "div",
    { class: "popup menu", hidden: true },
    item("Save as SVG", () => viewer.export("svg")),
    item("Save as PNG", () => viewer.export("png")),
    item("Switch between light and dark", () => viewer.element.classList.toggle("dark")),
    document.fullscreenEnabled &&
      item("Full screen", () =>
        document.fullscreenElement ? document.exitFullscreen() : viewer.element.requestFullscreen(),
      ),
  );
  const title = "Export and more";
  const attributes = { class: "icon", title, "aria-label": title, "aria-haspopup": "true" };
  const opener = button("⋯", attributes, () => items.toggleAttribute("hidden"));
  return popupHolder(opener, items);
}
