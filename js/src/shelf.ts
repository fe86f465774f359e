/** Cards and texts as `nbviz/scene/shelf.py` stores them. */

import { html } from "./dom";
import { unzip } from "./zipped";

export type Place = [crate: number, position: number];

export class Shelf {
  private crates?: string[];
  private readonly unpacked = new Map<number, Promise<unknown[]>>();

  /** `packed` gives the crates, with a space between them. */
  constructor(private readonly packed: () => string) {}

  /** A place in the page that shows the item as soon as it is unpacked. */
  show<Item>([crate, position]: Place, draw: (item: Item) => Node): HTMLElement {
    this.crates ??= this.packed().split(" ");
    const items = this.unpacked.get(crate) ?? unzip<unknown[]>(this.crates[crate]);
    this.unpacked.set(crate, items);
    const element = html("div");
    items.then((all) => element.append(draw(all[position] as Item)));
    return element;
  }
}
