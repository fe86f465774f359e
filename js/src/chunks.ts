/** Cards and texts as `nbviz/scene/chunks.py` stores them. */

import { html } from "./dom";
import { unzip } from "./zipped";

export type Place = [chunk: number, position: number];

export class Chunks {
  private zipped?: string[];
  private readonly unpacked = new Map<number, Promise<unknown[]>>();

  /** `packed` gives the chunks, with a space between them. */
  constructor(private readonly packed: () => string) {}

  /** A place in the page that shows the item as soon as it is unpacked. */
  show<Item>([chunk, position]: Place, draw: (item: Item) => Node): HTMLElement {
    this.zipped ??= this.packed().split(" ");
    const items = this.unpacked.get(chunk) ?? unzip<unknown[]>(this.zipped[chunk]);
    this.unpacked.set(chunk, items);
    const element = html("div");
    items.then((all) => element.append(draw(all[position] as Item)));
    return element;
  }
}
