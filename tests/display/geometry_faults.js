// Every overlap and crossing in the page's graph, measured on what the browser drew.
() => {
  const root = document.querySelector(".nbviz").shadowRoot;
  const faults = [];
  const name = (node) => node.dataset.node;
  const place = (element, holder) => {
    const { x, y, width, height } = element.getBBox();
    const { e, f } = holder.getCTM().inverse().multiply(element.getCTM());
    return { left: x + e, top: y + f, right: x + e + width, bottom: y + f + height };
  };
  const holders = [...root.querySelectorAll('[aria-expanded="true"]')].map((g) => g.parentNode);
  for (const holder of [root.querySelector(".picture > g > g"), ...holders]) {
    const [edges, children] = [...holder.children].slice(-2);
    const nodes = [...children.children].map((child) => child.firstChild);
    const boxes = nodes.flatMap((node) =>
      [...node.querySelectorAll(".box, .stub rect")].map((box) =>
        ({ node, ...place(box, holder) })));
    const frame = holder.querySelector(":scope > [data-node] > .box");
    const around = frame && place(frame, holder);
    for (const a of boxes) {
      const isInside = !around || (a.left > around.left && a.right < around.right &&
        a.top > around.top && a.bottom < around.bottom);
      if (!isInside) faults.push(`${name(a.node)} leaves its group`);
      for (const b of boxes) {
        const overlap = a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        if (a.node !== b.node && overlap) faults.push(`${name(a.node)} overlaps ${name(b.node)}`);
      }
    }
    for (const node of nodes.filter((node) => node.getAttribute("aria-expanded") !== "true")) {
      const box = place(node.querySelector(".box"), holder);
      for (const text of node.querySelectorAll(":scope > text")) {
        const { left, right } = place(text, holder);
        if (left < box.left || right > box.right) faults.push(`text spills from ${name(node)}`);
      }
    }
    for (const line of edges.querySelectorAll(".line")) {
      for (let along = line.getTotalLength(); along >= 0; along -= 9) {
        const { x, y } = line.getPointAtLength(along);
        const hit = boxes.find((b) => x > b.left + 1 && x < b.right - 1 && y > b.top + 1 && y < b.bottom - 1);
        if (hit) faults.push(`an edge crosses ${name(hit.node)}`);
      }
    }
  }
  return { faults: [...new Set(faults)], boxes: root.querySelectorAll("[data-node]").length };
}
