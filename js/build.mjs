import { build } from "esbuild";

const shared = { bundle: true, minify: true, target: "es2022" };
const folder = "../nbviz/display/static";

const styles = await build({ ...shared, entryPoints: ["src/style.css"], write: false });
await build({
  ...shared,
  entryPoints: ["src/element.ts"],
  outfile: `${folder}/viewer.js`,
  format: "iife",
  globalName: "viewer",
  define: { STYLES: JSON.stringify(styles.outputFiles[0].text) },
});
await build({
  ...shared,
  entryPoints: ["src/widget.ts"],
  outfile: `${folder}/widget.js`,
  format: "esm",
});
