import { build } from "esbuild";
import look from "../nbviz/scene/look.json" with { type: "json" };

const shared = { bundle: true, minify: true, target: "es2022" };
const folder = "../nbviz/static";

const variables = (theme) =>
  Object.entries(theme)
    .map(([name, colour]) => `--${name}:${colour}`)
    .join(";");
const fonts = Object.entries(look.fonts).map(([name, size]) => [`font-${name}`, `${size}px`]);
const themes =
  `.viewer{${variables(Object.fromEntries(fonts))}}` +
  `.viewer{${variables(look.themes.light)};--status-tint:${100 * look.statusTint}%}` +
  `.viewer.dark{${variables(look.themes.dark)}}`;

const styles = await build({ ...shared, entryPoints: ["src/style.css"], write: false });
await build({
  ...shared,
  entryPoints: ["src/element.ts"],
  outfile: `${folder}/viewer.js`,
  format: "iife",
  globalName: "viewer",
  define: { STYLES: JSON.stringify(themes + styles.outputFiles[0].text) },
});
await build({
  ...shared,
  entryPoints: ["src/widget.ts"],
  outfile: `${folder}/widget.js`,
  format: "esm",
});
await build({
  ...shared,
  entryPoints: { table: "src/table_element.ts" },
  outdir: folder,
  format: "iife",
  globalName: "table",
});
await build({ ...shared, entryPoints: ["src/table.css"], outdir: folder });
