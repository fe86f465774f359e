/** Documents whose content stays on the server. */

import {
  ABCWidgetFactory,
  type DocumentRegistry,
  DocumentWidget,
  TextModelFactory,
} from "@jupyterlab/docregistry";
import type { ServerConnection } from "@jupyterlab/services";
import { FileView } from "./view";

export class ContentlessModelFactory extends TextModelFactory {
  get name(): string {
    return "nbviz";
  }

  /** With no format, JupyterLab asks the server for the file's dates and not for its bytes. */
  get fileFormat(): null {
    return null;
  }
}

export class ViewerFactory extends ABCWidgetFactory<DocumentWidget<FileView>> {
  constructor(
    private readonly server: ServerConnection.ISettings,
    options: DocumentRegistry.IWidgetFactoryOptions<DocumentWidget<FileView>>,
  ) {
    super(options);
  }

  protected createNewWidget(context: DocumentRegistry.Context): DocumentWidget<FileView> {
    forbidWriting(context);
    const widget = new DocumentWidget({ context, content: new FileView(context, this.server) });
    widget.toolbar.hide();
    return widget;
  }
}

/**
 * JupyterLab takes any document of a writable file for an editable one. Opening would copy the
 * whole file into `.ipynb_checkpoints`, and Save As would delete its target with nothing to write.
 */
function forbidWriting(context: DocumentRegistry.Context): void {
  const nothing = { value: async () => {}, configurable: true };
  Object.defineProperties(context, {
    save: nothing,
    saveAs: nothing,
    createCheckpoint: nothing,
    restoreCheckpoint: nothing,
  });
}
