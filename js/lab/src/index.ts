/** The JupyterLab plugin: which files open in nbviz. */

import { ILayoutRestorer, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { WidgetTracker } from "@jupyterlab/apputils";
import type { IDocumentWidget } from "@jupyterlab/docregistry";
import { LabIcon } from "@jupyterlab/ui-components";
import { ContentlessModelFactory, ViewerFactory } from "./documents";
import { kernelMarker } from "./notebooks";

const icon = new LabIcon({
  name: "nbviz:graph",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 16 16">
    <path class="jp-icon-selectable" fill="#4a86f0" d="M4.5 1h7v4h-7zM1 11h6v4H1zM9 11h6v4H9z
    M7.4 5h1.2v2.4h4V11h-1.2V8.6H4.6V11H3.4V7.4h4z"/></svg>`,
});

const FILE_TYPES = [
  { name: "nbviz-onnx", displayName: "ONNX model", extensions: [".onnx"] },
  {
    name: "nbviz-paddle",
    displayName: "Paddle program",
    extensions: [".pdmodel"],
    pattern: "^__model__$",
  },
  { name: "nbviz-tensors", displayName: "Tensors", extensions: [".npy", ".npz", ".safetensors"] },
];

const plugin: JupyterFrontEndPlugin<void> = {
  id: "nbviz:files",
  description: "Opens model and tensor files, with no kernel.",
  autoStart: true,
  optional: [ILayoutRestorer],
  activate({ docRegistry, serviceManager }, restorer: ILayoutRestorer | null) {
    for (const type of FILE_TYPES) docRegistry.addFileType({ ...type, icon, fileFormat: "base64" });
    const names = FILE_TYPES.map(({ name }) => name);
    const models = new ContentlessModelFactory();
    const viewers = new ViewerFactory(serviceManager.serverSettings, {
      name: "nbviz",
      modelName: models.name,
      fileTypes: [...names, "json"],
      defaultFor: names,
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
