// Run from this folder. JupyterLab's builder takes JavaScript only, and empties dist/ first.
import { execFileSync } from "node:child_process";
import { build } from "esbuild";

await build({
  entryPoints: ["src/index.ts"],
  outfile: "lib/index.js",
  bundle: true,
  packages: "external",
  format: "esm",
  target: "es2022",
});
const builder = "node_modules/@jupyter/builder/lib/build-labextension.js";
const core = "node_modules/@jupyterlab/core-meta/core.package.json";
execFileSync(process.execPath, [builder, "--core-package-file", core, "."], { stdio: "inherit" });
