// Milliseconds from a gesture until the frame that shows its result has been drawn.
async () => {
  const root = document.querySelector(".nbviz-explorer").shadowRoot;
  const plot = root.querySelector(".plot");
  const frame = () =>
    new Promise((done) => requestAnimationFrame(() => scheduler.postTask(done)));
  const idle = async () => {
    while (plot.ariaBusy === "true")
      await new Promise((done) =>
        new MutationObserver(done).observe(plot, { attributeFilter: ["aria-busy"] }),
      );
  };
  const times = {};
  const time = async (name, act) => {
    await new Promise((done) => setTimeout(done, 400));
    // At the start of a frame, so that a hover counts its own work and no waiting.
    const start = await new Promise((done) => requestAnimationFrame(() => done(performance.now())));
    act();
    const isAsking = plot.ariaBusy === "true";
    await idle();
    await (isAsking ? frame() : scheduler.postTask(() => {}));
    (times[name] ??= []).push(performance.now() - start);
  };
  const press = (key) => () => plot.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));

  const { left, top, width, height } = plot.getBoundingClientRect();
  for (let at = 1; at < 6; at++) {
    const place = { clientX: left + (at * width) / 6, clientY: top + (at * height) / 6 };
    await time("hover", () => plot.dispatchEvent(new PointerEvent("pointermove", place)));
  }
  for (let at = 0; at < 12; at++) await time("zoom in", press("+"));
  await time("all of it", press("f"));
  const rows = root.querySelector("select");
  for (const value of ["1", "0"])
    await time("other axes", () => Object.assign(rows, { value }).dispatchEvent(new Event("change")));
  return times;
};
