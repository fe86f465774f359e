/** The file browser's types, from the formats that the server has found. */

import { PageConfig } from "@jupyterlab/coreutils";
import type { DocumentRegistry } from "@jupyterlab/docregistry";
import { fileIcon, LabIcon } from "@jupyterlab/ui-components";

/** As `nbviz/display/server.py` lists them. */
interface Format {
  name: string;
  suffixes: string[];
  sharedSuffixes: string[];
  filenames: string[];
}

type FileType = Partial<DocumentRegistry.IFileType> & { name: string };

export const icon = new LabIcon({
  name: "nbviz:graph",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 16 16">
    <path class="jp-icon-selectable" fill="#4a86f0" d="M4.5 1h7v4h-7zM1 11h6v4H1zM9 11h6v4H9z
    M7.4 5h1.2v2.4h4V11h-1.2V8.6H4.6V11H3.4V7.4h4z"/></svg>`,
});

const escaped = (name: string) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** nbviz opens its `own` types on a double-click, and is only offered for the `shared` ones. */
export function fileTypes(): { own: FileType[]; shared: FileType[] } {
  const formats: Format[] = JSON.parse(PageConfig.getOption("nbvizFormats") || "[]");
  const own = formats.map(
    ({ name, suffixes, filenames }): FileType => ({
      name: `nbviz ${name}`,
      displayName: name,
      extensions: suffixes,
      pattern: filenames.length ? `^(${filenames.map(escaped).join("|")})$` : undefined,
      icon,
      fileFormat: "base64",
    }),
  );
  // JupyterLab's own type for such a suffix comes first, and keeps its icon and its editor.
  const extensions = formats.flatMap(({ sharedSuffixes }) => sharedSuffixes);
  return {
    own,
    shared: [{ name: "nbviz shared", displayName: "File", extensions, icon: fileIcon }],
  };
}
