/** Mark each notebook with its kernel, so that a graph in a copy leaves the original's alone. */

import type { DocumentRegistry } from "@jupyterlab/docregistry";
import type { Widget } from "@lumino/widgets";
import { KERNEL_ATTRIBUTE } from "../../src/models";

export const kernelMarker: DocumentRegistry.WidgetExtension = {
  createNew(panel: Widget, { sessionContext }: DocumentRegistry.Context) {
    const mark = () =>
      panel.node.setAttribute(KERNEL_ATTRIBUTE, sessionContext.session?.kernel?.id ?? "");
    sessionContext.kernelChanged.connect(mark, panel);
    mark();
  },
};
