import { build } from "esbuild";
import look from "../nbviz/scene/look.json" with { type: "json" };

const shared = { bundle: true, minify: true, target: "es2022" };
const folder = "../nbviz/render/static";

const variables = (theme) =>
  Object.entries(theme)
    .map(([name, colour]) => `--${name}:${colour}`)
    .join(";");
const themes =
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
