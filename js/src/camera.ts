import { clamp } from "./dom";
import type { Rect } from "./geometry";

const MARGIN = 16;
const DRAG_THRESHOLD = 4;
const KEPT_IN_VIEW = 60;
export const ZOOM_STEP = 1.25;
export const READABLE_SCALE = 0.72;
const CLOSE_SCALE = 0.9;

export interface Point {
  x: number;
  y: number;
}

/** Pan and zoom. A plain wheel is left to the page, unless the viewer is the whole page. */
export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  /** Whether the user has chosen the view, so that a resize should not undo it. */
  moved = false;
  private dragged = false;
  /** Kept, since asking for it after a change would lay out the picture an extra time. */
  private size = { clientWidth: 0, clientHeight: 0 };
  private readonly pointers = new Map<number, Point>();

  constructor(
    readonly surface: HTMLElement,
    private readonly bounds: () => Rect,
    private readonly changed: () => void,
    ownsWheel: () => boolean,
  ) {
    surface.addEventListener("wheel", (event) => this.wheel(event, ownsWheel()), {
      passive: false,
    });
    surface.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.dragged = false;
      this.pointers.set(event.pointerId, this.locate(event));
    });
    surface.addEventListener("pointermove", (event) => this.drag(event));
    for (const type of ["pointerup", "pointercancel"] as const) {
      surface.addEventListener(type, (event) => this.pointers.delete(event.pointerId));
    }
  }

  measure(): void {
    const { clientWidth, clientHeight } = this.surface;
    this.size = { clientWidth, clientHeight };
  }

  /** Whether the click that is being handled is only the end of a drag. */
  get endsDrag(): boolean {
    return this.dragged;
  }

  /** The part of the picture that is on screen. */
  get view(): Rect {
    const { clientWidth, clientHeight } = this.size;
    const { x, y, scale } = this;
    return {
      x: -x / scale,
      y: -y / scale,
      width: clientWidth / scale,
      height: clientHeight / scale,
    };
  }

  locate({ clientX, clientY }: MouseEvent): Point {
    const { left, top } = this.surface.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  toPicture({ x, y }: Point): Point {
    return { x: (x - this.x) / this.scale, y: (y - this.y) / this.scale };
  }

  /** Move so that a point of the picture is at a point of the screen. */
  pin(picture: Point, screen: Point): void {
    this.moved = true;
    this.place(screen.x - picture.x * this.scale, screen.y - picture.y * this.scale);
  }

  /** Show all of the picture or, if that needs a scale below `smallest`, its top. */
  fit(smallest = 0): void {
    const { width, height } = this.bounds();
    const { clientWidth, clientHeight } = this.size;
    const across = (clientWidth - MARGIN) / width;
    const down = (clientHeight - MARGIN) / height;
    this.scale = clamp(
      Math.min(Math.max(across, 0.8 * smallest), Math.max(down, smallest)),
      1e-4,
      1,
    );
    const y = Math.max(MARGIN / 2, (clientHeight - height * this.scale) / 2);
    this.place((clientWidth - width * this.scale) / 2, y);
  }

  /** Bring a box on screen at a readable size, unless it is there already. */
  reveal(rect: Rect): void {
    const { view } = this;
    const height = Math.min(rect.height, 0.8 * view.height);
    const isAcross = rect.x >= view.x && rect.x + rect.width <= view.x + view.width;
    const isDown = rect.y >= view.y && rect.y + height <= view.y + view.height;
    if (!(isAcross && isDown && this.scale >= 0.8 * READABLE_SCALE)) this.centre(rect);
  }

  /** Put a box in the middle at a readable size; of a tall one, its top. */
  centre(rect: Rect): void {
    this.scale = Math.max(this.scale, CLOSE_SCALE);
    const shown = Math.min(rect.height, 0.8 * this.view.height);
    this.pin({ x: rect.x + rect.width / 2, y: rect.y + shown / 2 }, this.middle);
  }

  pan(right: number, down: number): void {
    this.moved = true;
    this.place(this.x + right, this.y + down);
  }

  zoom(factor: number, around = this.middle): void {
    const anchor = this.toPicture(around);
    this.scale = clamp(this.scale * factor, Math.min(this.scale, 0.05), 3);
    this.pin(anchor, around);
  }

  get middle(): Point {
    return { x: this.size.clientWidth / 2, y: this.size.clientHeight / 2 };
  }

  /** Some of the picture always stays on screen. */
  private place(x: number, y: number): void {
    const { width, height } = this.bounds();
    const { clientWidth, clientHeight } = this.size;
    const kept = Math.min(KEPT_IN_VIEW, height * this.scale) / 4;
    this.x = clamp(x, kept - width * this.scale, clientWidth - kept);
    this.y = clamp(y, kept - height * this.scale, clientHeight - kept);
    this.changed();
  }

  private wheel(event: WheelEvent, ownsWheel: boolean): void {
    // Browsers report a pinch on a touchpad as a wheel with Ctrl held.
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && !ownsWheel) return;
    event.preventDefault();
    if (zooms) this.zoom(2 ** (-clamp(event.deltaY, -30, 30) / 100), this.locate(event));
    else this.pan(-event.deltaX, -event.deltaY);
  }

  private drag(event: PointerEvent): void {
    const last = this.pointers.get(event.pointerId);
    if (!last || !event.buttons) return;
    const now = this.locate(event);
    const distance = (a: Point, b: Point) => Math.hypot(a.x - b.x, a.y - b.y);
    if (!this.dragged && distance(now, last) < DRAG_THRESHOLD) return;
    this.dragged = true;
    this.surface.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, now);
    const other = [...this.pointers.values()].find((point) => point !== now);
    if (other) this.zoom(distance(now, other) / (distance(last, other) || 1), other);
    else this.pan(now.x - last.x, now.y - last.y);
  }
}
