const TIMING = { duration: 170, easing: "ease-out" };

/** Play a change that has already been made, from how things looked before it. */
export function animateFrom(element: Element, before: Keyframe): void {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  element.animate([{ ...before, offset: 0 }], TIMING);
}

export function settle(element: Element): void {
  for (const animation of element.getAnimations({ subtree: true })) animation.finish();
}
