const DARK_SYSTEM = "(prefers-color-scheme: dark)";

function isDarkPage(): boolean {
  const { jpThemeLight, vscodeThemeKind } = document.body.dataset;
  if (jpThemeLight) return jpThemeLight === "false";
  if (vscodeThemeKind) return !vscodeThemeKind.includes("light");
  return matchMedia(DARK_SYSTEM).matches;
}

/** Give an element the class `dark` whenever the page is dark, until the signal aborts. */
export function followTheme(element: Element, signal: AbortSignal): void {
  const apply = () => element.classList.toggle("dark", isDarkPage());
  const observer = new MutationObserver(apply);
  observer.observe(document.body, {
    attributeFilter: ["data-jp-theme-light", "data-vscode-theme-kind"],
  });
  signal.addEventListener("abort", () => observer.disconnect());
  matchMedia(DARK_SYSTEM).addEventListener("change", apply, { signal });
  apply();
}
