"""The Jupyter server extension behind `js/lab`. The server itself imports no reader."""

from __future__ import annotations

from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join

from nbviz.formats.registry import formats
from nbviz.hosts.server.handler import FileHandler
from nbviz.hosts.server.worker import Worker


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: ServerApp) -> None:
    route = url_path_join(server.base_url, "nbviz/file")
    server.web_app.add_handlers(".*$", [(route, FileHandler, {"worker": Worker()})])
    # In the page itself, they are known before JupyterLab restores or opens any tab.
    server.web_app.settings.setdefault("page_config_data", {})["nbvizFormats"] = [
        {
            "name": each.name,
            "suffixes": each.suffixes,
            "sharedSuffixes": each.shared_suffixes,
            "filenames": each.filenames,
        }
        for each in formats()
    ]
