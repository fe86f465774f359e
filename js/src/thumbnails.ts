/** The pictures of outputs that `nbviz/scene/thumbnails.py` writes. */

import { thumbnail } from "../../nbviz/scene/look.json";
import { html, svg } from "./dom";
import type { Scene, SceneNode } from "./scene";

export class Thumbnails {
  isOn = true;
  private cells?: string;
  private canvas?: CanvasRenderingContext2D;
  private readonly addresses = new Map<number, string>();

  constructor(private readonly pictures: Scene["thumbnails"]) {}

  /** What a closed box gains in width. */
  room(node: SceneNode): number {
    return this.isOn && node.thumbnail !== undefined ? thumbnail.width + thumbnail.margin : 0;
  }

  image(node: SceneNode): SVGElement | undefined {
    if (!this.isOn || node.thumbnail === undefined) return;
    const height = Math.min(thumbnail.height, node.height - 2 * thumbnail.margin + 2);
    return svg("image", {
      href: this.address(node.thumbnail),
      x: node.width,
      y: (node.height - height) / 2,
      width: thumbnail.width,
      height,
      preserveAspectRatio: "none",
      "image-rendering": "pixelated",
    });
  }

  private address(index: number): string {
    const known = this.addresses.get(index);
    if (known || !this.pictures) return known ?? "";
    const { rows: height, columns: width, palette } = this.pictures;
    this.cells ??= atob(this.pictures.cells);
    this.canvas ??= html("canvas", { width, height }).getContext("2d", {
      willReadFrequently: true,
    }) as CanvasRenderingContext2D;
    const [image, count] = [new ImageData(width, height), width * height];
    for (let i = 0; i < count; i++)
      image.data.set(palette[this.cells.charCodeAt(index * count + i)], 4 * i);
    this.canvas.putImageData(image, 0, 0);
    const address = this.canvas.canvas.toDataURL();
    this.addresses.set(index, address);
    return address;
  }
}
