// Milliseconds from each gesture to the end of the next frame. Runs in a page of one graph.
async (isAllOpen) => {
  const root = document.querySelector(".nbviz").shadowRoot;
  const pause = (ms) => new Promise((done) => setTimeout(done, ms));
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const times = {};
  const time = async (name, gesture, rest = 300) => {
    const began = performance.now();
    gesture();
    await painted();
    times[name] = [...(times[name] ?? []), performance.now() - began];
    if (rest) await pause(rest);
  };
  const all = (selector) => [...root.querySelectorAll(selector)];
  const send = (target, Kind, type, details) =>
    target.dispatchEvent(new Kind(type, { bubbles: true, cancelable: true, ...details }));
  const middle = (box) => {
    const { x, y, width } = box.getBoundingClientRect();
    return { clientX: x + width / 2, clientY: y + 8 };
  };
  await pause(1000);

  if (isAllOpen) {
    const surface = root.querySelector(".surface");
    for (let i = 0; i < 120; i++)
      await time("pan", () => send(surface, WheelEvent, "wheel", { deltaY: 40 }), 0);
    return times;
  }
  for (let i = 0; i < 10; i++) {
    const closed = all('[aria-expanded="false"]');
    const group = closed.find((box) => box.matches(".rest")) ?? closed[closed.length >> 1];
    if (!group) break;
    const place = middle(group);
    await time("select", () => send(group, MouseEvent, "click", { detail: 1 }));
    await time("open", () => send(group, MouseEvent, "dblclick", place));
  }
  for (const op of all(".node.op").slice(0, 10))
    await time("select", () => send(op, MouseEvent, "click", { detail: 1 }));
  const input = root.querySelector("input[type=search]");
  await time("search", () => input.focus(), 700);
  for (const query of ["m", "ma", "mat", "matmul", "a", "add", "4x8", "/^(relu|conv)/"]) {
    input.value = query;
    await time("search", () => send(input, Event, "input"));
    await time("go to a hit", () => send(input, KeyboardEvent, "keydown", { key: "Enter", shiftKey: true }));
  }
  return times;
}
