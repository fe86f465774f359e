import type { Camera } from "./camera";
import { svg } from "./dom";
import type { Geometry } from "./geometry";

const LONGEST_SIDE = 110;
const SHORTEST_SIDE = 44;
const MOST_BOXES = 300;

/** The whole picture in small, shown while some of it is off screen. Drag on it to move. */
export class Minimap {
  private readonly boxes = svg("g");
  private readonly window = svg("rect", { class: "window" });
  readonly element = svg(
    "svg",
    { class: "minimap", preserveAspectRatio: "none", "aria-hidden": "true" },
    this.boxes,
    this.window,
  );

  constructor(
    private readonly geometry: Geometry,
    private readonly camera: Camera,
  ) {
    const follow = (event: PointerEvent) => {
      if (!event.buttons) return;
      this.element.setPointerCapture(event.pointerId);
      const toPicture = this.element.getScreenCTM()?.inverse();
      const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPicture);
      camera.pin(point, camera.middle);
    };
    this.element.addEventListener("pointerdown", follow);
    this.element.addEventListener("pointermove", follow);
  }

  redraw(): void {
    const { width, height } = this.geometry.rect(this.geometry.top);
    const scale = LONGEST_SIDE / Math.max(width, height);
    this.element.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.element.style.width = `${Math.max(SHORTEST_SIDE, width * scale)}px`;
    this.element.style.height = `${Math.max(SHORTEST_SIDE, height * scale)}px`;
    const nodes = [...this.geometry.frame(this.geometry.top).boxes.keys()];
    for (let i = 0; i < nodes.length && nodes.length < MOST_BOXES; i++) {
      if (this.geometry.open.has(nodes[i]))
        nodes.push(...this.geometry.frame(nodes[i]).boxes.keys());
    }
    this.boxes.replaceChildren(
      ...nodes.map((node) => svg("rect", { ...this.geometry.rect(node) })),
    );
  }

  follow(): void {
    const [view, all] = [this.camera.view, this.geometry.rect(this.geometry.top)];
    const [x, y] = [Math.max(0, view.x), Math.max(0, view.y)];
    const width = Math.max(0, Math.min(all.width, view.x + view.width) - x);
    const height = Math.max(0, Math.min(all.height, view.y + view.height) - y);
    for (const [name, value] of Object.entries({ x, y, width, height })) {
      this.window.setAttribute(name, String(value));
    }
    const showsAll = width > all.width - 12 && height > all.height - 12;
    this.element.style.display = showsAll ? "none" : "";
  }
}
