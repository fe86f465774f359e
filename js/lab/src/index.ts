/** The JupyterLab plugin: which files open in nbviz. */

import { ILayoutRestorer, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { WidgetTracker } from "@jupyterlab/apputils";
import type { IDocumentWidget } from "@jupyterlab/docregistry";
import { ContentlessModelFactory, ViewerFactory } from "./documents";
import { fileTypes, icon } from "./file_types";
import { kernelMarker } from "./notebooks";

const plugin: JupyterFrontEndPlugin<void> = {
  id: "nbviz:files",
  description: "Opens model and tensor files, with no kernel.",
  autoStart: true,
  optional: [ILayoutRestorer],
  activate({ docRegistry, serviceManager }, restorer: ILayoutRestorer | null) {
    const { own, shared } = fileTypes();
    for (const type of [...own, ...shared]) docRegistry.addFileType(type);
    const models = new ContentlessModelFactory();
    const viewers = new ViewerFactory(serviceManager.serverSettings, {
      name: "nbviz",
      modelName: models.name,
      fileTypes: [...own, ...shared].map(({ name }) => name),
      defaultFor: own.map(({ name }) => name),
      readOnly: true,
    });
    docRegistry.addModelFactory(models);
    docRegistry.addWidgetFactory(viewers);
    docRegistry.addWidgetExtension("Notebook", kernelMarker);

    // Open tabs come back when the page is reloaded.
    const tracker = new WidgetTracker<IDocumentWidget>({ namespace: "nbviz" });
    viewers.widgetCreated.connect((_, widget) => {
      widget.title.icon = icon;
      widget.context.pathChanged.connect(() => tracker.save(widget), widget);
      tracker.add(widget);
    });
    restorer?.restore(tracker, {
      command: "docmanager:open",
      args: ({ context }) => ({ path: context.path, factory: viewers.name }),
      name: ({ context }) => context.path,
    });
  },
};

export default plugin;
