/**
 * The view in the page's address. For the anchor `graph`, the key `graph` is the selected op or box.
 * `graph.open`, `.closed`, `.focus` and `.colour` say how the rest differs from the first view with
 * that selection in sight, so a link to an op needs nothing but the op.
 */

import { ROOT, type Target } from "./graph";
import type { View } from "./scene";
import type { Viewer } from "./viewer";

export function followAddress(viewer: Viewer, anchor: string, first: View, signal: AbortSignal) {
  const address = new Address(viewer, anchor, first);
  const apply = () => {
    if (address.read(location.hash.slice(1))) viewer.element.scrollIntoView({ block: "center" });
  };
  viewer.onChange = () => history.replaceState(null, "", `#${address.write()}`);
  window.addEventListener("hashchange", apply, { signal });
  // A link to the address that the page has already fires no `hashchange`.
  const again = ({ target }: Event) => (target as Element).closest("a")?.href === location.href;
  document.addEventListener("click", (event) => again(event) && apply(), { signal });
  apply();
}

class Address {
  constructor(
    private readonly viewer: Viewer,
    private readonly anchor: string,
    private readonly first: View,
  ) {}

  write(): string {
    const { viewer, anchor, first } = this;
    const { selected, view, graph } = viewer;
    const fields = new URLSearchParams();
    const add = (name: string, value: string) => fields.append(`${anchor}.${name}`, value);
    const [open, implied] = [new Set(view.expanded), this.impliedOpen(selected)];
    for (const id of open) if (!implied.has(id)) add("open", id);
    for (const id of implied) if (!open.has(id)) add("closed", id);
    if (view.focus !== this.impliedFocus(selected)) add("focus", view.focus ?? "");
    if (typeof view.colouring === "string" && view.colouring !== first.colouring)
      add("colour", view.colouring);
    if (selected) fields.append(anchor, view.selected ?? graph.scene.nodes[selected.node].id);
    else if (first.selected) add("unselected", "");
    return String(fields) || anchor;
  }

  /** Returns whether the fragment has a view of this graph. */
  read(fragment: string): boolean {
    const { viewer, anchor, first } = this;
    const { graph } = viewer;
    const fields = new URLSearchParams(fragment);
    const all = (name: string) => fields.getAll(`${anchor}.${name}`);
    const id = fields.get(anchor);
    if (!id && ![...fields.keys()].some((key) => key.startsWith(`${anchor}.`))) return false;

    const target = graph.targetWithId(id);
    const unknown = [...all("open"), ...all("focus")].filter((g) => g && !graph.groupById.has(g));
    if (id && !target) unknown.unshift(id);
    const open = this.impliedOpen(target);
    for (const group of all("open")) open.add(group);
    for (const group of all("closed")) open.delete(group);
    const [focus = this.impliedFocus(target)] = all("focus");
    const offered = ["kind", ...Object.keys(graph.scene.overlays)];
    const colouring = all("colour").find((name) => offered.includes(name)) ?? first.colouring;
    viewer.show({ selected: null, expanded: [...open], focus, colouring });
    viewer.point(target);
    if (unknown.length)
      viewer.notify(`The link names “${unknown[0]}”, but this graph has no such op or group.`);
    return true;
  }

  private impliedOpen(target: Target | undefined): Set<string> {
    const { graph } = this.viewer;
    const around = target ? graph.ancestors(target.node) : [];
    return new Set([...this.first.expanded, ...around.map((node) => graph.scene.nodes[node].id)]);
  }

  private impliedFocus(target: Target | undefined): string | null {
    const { graph } = this.viewer;
    const { focus } = this.first;
    const top = graph.groupById.get(focus ?? "") ?? ROOT;
    return !target || graph.holds(top, target.node) ? focus : null;
  }
}
