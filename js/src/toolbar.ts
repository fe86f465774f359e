import type { Commands } from "./controls";
import { button, html, popupHolder } from "./dom";
import type { Format } from "./export";

export function toolbar(viewer: Commands): HTMLElement {
  const { scene } = viewer.graph;
  const icon = (sign: string, title: string, act: () => void) =>
    button(sign, { class: "icon", title, "aria-label": title }, act);
  return html(
    "div",
    { class: "toolbar" },
    html(
      "div",
      { class: "heading", title: `${scene.title} · ${scene.subtitle}` },
      html("b", {}, scene.title),
      html("span", { class: "muted" }, scene.subtitle),
    ),
    viewer.search.element,
    viewer.picker.select,
    button("Fit", { title: "Show the whole graph" }, () => viewer.camera.fit()),
    button("Collapse", { title: "Close every group" }, () => viewer.collapse()),
    viewer.text.button,
    exportMenu(viewer),
    icon("◐", "Switch between light and dark", () => viewer.element.classList.toggle("dark")),
    document.fullscreenEnabled &&
      icon("⤢", "Full screen", () =>
        document.fullscreenElement ? document.exitFullscreen() : viewer.element.requestFullscreen(),
      ),
  );
}

function exportMenu(viewer: Commands): HTMLElement {
  const item = (format: Format) =>
    button(format.toUpperCase(), {}, () => {
      opener.focus();
      items.hidden = true;
      viewer.export(format);
    });
  const items = html("div", { class: "popup", hidden: true }, item("svg"), item("png"));
  const opener = button("Export ▾", { "aria-haspopup": "true" }, () =>
    items.toggleAttribute("hidden"),
  );
  return popupHolder(opener, items);
}
