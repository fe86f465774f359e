import { Camera, type Point, READABLE_SCALE } from "./camera";
import { Details } from "./details";
import { button, clamp, html, svg } from "./dom";
import { Drawing } from "./drawing";
import { Geometry } from "./geometry";
import { Graph, ROOT, type Target } from "./graph";
import { Minimap } from "./minimap";
import type { Link } from "./models";
import type { Scene, View } from "./scene";
import { Search } from "./search";
import { textView } from "./text";

const PAN_STEP = 80;
const ZOOM_STEP = 1.25;

/** One graph on the page. Its whole state is the open groups, the selection and the camera. */
export class Viewer {
  readonly element: HTMLElement;
  private readonly graph: Graph;
  private readonly geometry: Geometry;
  private readonly drawing: Drawing;
  private readonly camera: Camera;
  private readonly minimap: Minimap;
  private readonly details: Details;
  private readonly search: Search;
  private readonly surface = html("div", { class: "surface", tabindex: -1 });
  private readonly crumbs = html("nav", { class: "crumbs", "aria-label": "Enclosing groups" });
  private readonly textPane = html("div", { class: "text-pane", hidden: true });
  private selected?: Target;
  private link?: Link;

  constructor(scene: Scene, isWholePage: boolean) {
    this.graph = new Graph(scene);
    this.geometry = new Geometry(this.graph);
    this.drawing = new Drawing(this.graph, this.geometry);
    const bounds = () => this.geometry.rect(ROOT);
    this.camera = new Camera(this.surface, bounds, () => this.cameraMoved(), isWholePage);
    this.minimap = new Minimap(this.geometry, this.camera);
    const go = (target: Target) => this.go(target);
    this.details = new Details(this.graph, go, () => this.link);
    this.search = new Search(this.graph, go);

    this.surface.append(svg("svg", { class: "picture" }, this.drawing.element));
    const zoom = html(
      "div",
      { class: "zoom" },
      button("+", { "aria-label": "Zoom in" }, () => this.camera.zoom(ZOOM_STEP)),
      button("−", { "aria-label": "Zoom out" }, () => this.camera.zoom(1 / ZOOM_STEP)),
    );
    const overlays = [this.crumbs, this.minimap.element, zoom, this.textPane];
    const stage = html("div", { class: "stage" }, this.surface, ...overlays);
    this.element = html(
      "div",
      { class: isWholePage ? "viewer page" : "viewer", "data-lm-suppress-shortcuts": "true" },
      this.toolbar(),
      ...this.banners(),
      html("div", { class: "main" }, stage, this.details.element),
    );
    this.listen();
  }

  start(view: View): void {
    this.restore(view);
    this.frame();
  }

  setDark(isDark: boolean): void {
    this.element.classList.toggle("dark", isDark);
  }

  resized(): void {
    if (this.camera.moved) this.cameraMoved();
    else this.frame();
  }

  attach(link: Link, signal: AbortSignal): void {
    const isNew = link !== this.link;
    this.link = link;
    const follow = () => {
      const [view, before] = [link.view(), this.view()];
      const sorted = ({ expanded }: View) => JSON.stringify([...expanded].sort());
      if (view.selected === before.selected && sorted(view) === sorted(before)) return;
      this.restore(view);
      if (this.selected && view.selected !== before.selected) this.reveal(this.selected.node);
      else this.frame();
    };
    link.watch(follow, signal);
    if (isNew) follow();
  }

  private banners(): HTMLElement[] {
    const jump = ([label, id]: [string, string]) =>
      button(label, { class: "link" }, () =>
        this.go(this.graph.opTarget(this.graph.opById.get(id) as number)),
      );
    return this.graph.scene.notes.map(([text, links]) =>
      html("div", { class: "banner" }, `${text} `, ...links.map(jump)),
    );
  }

  private toolbar(): HTMLElement {
    const { title, subtitle } = this.graph.scene;
    const text = button("Text", { "aria-pressed": "false" }, () => {
      this.textPane.hidden = !this.textPane.hidden;
      text.setAttribute("aria-pressed", String(!this.textPane.hidden));
      const shown = this.textPane.hidden ? [] : [textView(this.graph.scene, null, this.link)];
      this.textPane.replaceChildren(...shown);
    });
    return html(
      "div",
      { class: "toolbar" },
      html(
        "div",
        { class: "heading" },
        html("b", {}, title),
        html("span", { class: "muted" }, subtitle),
      ),
      this.search.element,
      button("Fit", { title: "Show the whole graph" }, () => this.camera.fit()),
      button("Collapse", { title: "Close every group" }, () => {
        this.restore({ ...this.view(), expanded: [] });
        this.frame();
        this.link?.push(this.view());
      }),
      text,
      button("◐", { "aria-label": "Switch between light and dark" }, () =>
        this.element.classList.toggle("dark"),
      ),
    );
  }

  private listen(): void {
    const nodeAt = ({ target }: Event) => {
      const id = (target as Element).closest("[data-node]")?.getAttribute("data-node");
      return typeof id === "string" ? this.graph.nodeById.get(id) : undefined;
    };
    const select = (node?: number) => {
      this.select(node === undefined ? undefined : this.graph.nodeTarget(node));
      this.link?.push(this.view());
    };
    this.surface.addEventListener("click", (event) => {
      if (!this.camera.endsDrag && event.detail < 2) select(nodeAt(event));
    });
    this.surface.addEventListener("dblclick", (event) => {
      this.toggle(nodeAt(event), this.camera.locate(event));
    });
    this.surface.addEventListener("focusin", (event) => {
      const node = nodeAt(event);
      const byKeyboard = (event.target as Element).matches(":focus-visible");
      if (node !== undefined && byKeyboard) this.reveal(node);
    });
    this.surface.addEventListener("keydown", (event) => {
      const actions: Record<string, () => void> = {
        Enter: () => {
          select(nodeAt(event));
          this.toggle(nodeAt(event));
        },
        " ": () => select(nodeAt(event)),
        Escape: () => select(),
        "/": () => this.search.input.focus(),
        "+": () => this.camera.zoom(ZOOM_STEP),
        "-": () => this.camera.zoom(1 / ZOOM_STEP),
        ArrowUp: () => this.camera.pan(0, PAN_STEP),
        ArrowDown: () => this.camera.pan(0, -PAN_STEP),
        ArrowLeft: () => this.camera.pan(PAN_STEP, 0),
        ArrowRight: () => this.camera.pan(-PAN_STEP, 0),
      };
      if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[event.key]();
    });
    // JupyterLab would take keys for its own, and move the focus to the cell on a click.
    for (const type of ["keydown", "mousedown", "dblclick"]) {
      this.element.addEventListener(type, (event) => event.stopPropagation());
    }
  }

  private view(): View {
    const { nodes, ops } = this.graph.scene;
    const op = this.selected?.op;
    const expanded = [...this.geometry.open].map((group) => nodes[group].id);
    return { selected: op === undefined ? null : ops[op].id, expanded };
  }

  private restore({ selected, expanded }: View): void {
    const wanted = new Set(expanded.flatMap((id) => this.graph.nodeById.get(id) ?? []));
    for (const group of [...this.geometry.open, ...wanted]) {
      this.geometry.setOpen(group, wanted.has(group));
    }
    this.redraw();
    const op = this.graph.opById.get(selected ?? "");
    this.select(op === undefined ? undefined : this.graph.opTarget(op));
  }

  /** The view that a graph starts with: all of it if that is readable, and the selection in it. */
  private frame(): void {
    this.camera.fit(READABLE_SCALE);
    if (this.selected) this.reveal(this.selected.node);
    this.camera.moved = false;
  }

  private reveal(node: number): void {
    this.camera.reveal(this.geometry.rect(this.geometry.visible(node)));
  }

  private go(target: Target): void {
    for (const group of this.graph.ancestors(target.node)) this.geometry.setOpen(group, true);
    this.redraw();
    this.select(target);
    this.reveal(target.node);
    this.link?.push(this.view());
  }

  private select(target?: Target): void {
    this.selected = target;
    this.drawing.highlight(target?.node);
    this.details.show(target);
    const groups = target ? this.graph.ancestors(target.node) : [];
    this.crumbs.replaceChildren(
      ...groups.map((node) =>
        button(this.graph.scene.nodes[node].label, {}, () => this.go(this.graph.nodeTarget(node))),
      ),
    );
  }

  /** Open or close a group, keeping its title under the pointer, or else where it was. */
  private toggle(group: number | undefined, pointer?: Point): void {
    if (group === undefined || !this.graph.scene.nodes[group].children) return;
    const { camera, geometry } = this;
    const before = geometry.rect(group);
    const held = pointer
      ? camera.toPicture(pointer)
      : { x: before.x + before.width / 2, y: before.y };
    const screen = { x: camera.x + held.x * camera.scale, y: camera.y + held.y * camera.scale };
    geometry.setOpen(group, !geometry.open.has(group));
    this.redraw();
    const after = geometry.rect(group);
    const fromMiddle = held.x - before.x - before.width / 2;
    const reach = after.width / 2 - 8;
    const x = after.x + after.width / 2 + clamp(fromMiddle, -reach, reach);
    const y = after.y + Math.min(held.y - before.y, this.graph.scene.spacing.header - 6);
    camera.pin({ x, y }, screen);
    this.drawing.highlight(this.selected?.node);
    this.link?.push(this.view());
  }

  private redraw(): void {
    this.drawing.update();
    this.minimap.redraw();
  }

  private cameraMoved(): void {
    const { x, y, scale } = this.camera;
    this.drawing.element.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.minimap.follow();
  }
}
