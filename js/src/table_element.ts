/** The host of a table outside the viewer: a custom element around it. */

import { adopt, type Table } from "./table";

class TableElement extends HTMLElement {
  table?: Table;

  connectedCallback(): void {
    const start = () => {
      this.table ??= adopt(this.querySelector("table") as HTMLTableElement);
    };
    // While a page is being parsed, an element is connected before it has its content.
    if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", start);
    else start();
  }
}

export function define(tag: string): void {
  customElements.define(tag, TableElement);
  for (const type of ["beforeprint", "afterprint"]) {
    window.addEventListener(type, () => {
      for (const { table } of document.querySelectorAll<TableElement>(tag))
        table?.showWhole(type === "beforeprint");
    });
  }
}
