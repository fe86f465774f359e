"""`GET nbviz/file?path=…&request=…`: the answer to a request about a file."""

from __future__ import annotations

import json
from pathlib import Path

from jupyter_core.utils import ensure_async
from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from jupyter_server.services.contents.filemanager import FileContentsManager
from tornado import web

from nbviz.hosts.server.job import Job
from nbviz.hosts.server.worker import Worker


class FileHandler(APIHandler):
    auth_resource = "contents"

    def initialize(self, worker: Worker) -> None:
        self._worker = worker

    @web.authenticated
    @authorized
    async def get(self) -> None:
        # A file that cannot be drawn is an answer, which neither log nor console needs.
        frame = await self._worker.run(await self._job())
        await self.finish(frame, set_content_type="application/octet-stream")

    async def _job(self) -> Job:
        contents = self.contents_manager
        if not isinstance(contents, FileContentsManager):
            raise web.HTTPError(501, "nbviz opens only files that are on the server's own disk")
        path = self.get_query_argument("path", strip=False)
        # It refuses what is hidden, missing, a folder or outside the root.
        await ensure_async(contents.get(path, content=False, type="file"))
        try:
            request = json.loads(self.get_query_argument("request"))
        except ValueError:
            raise web.HTTPError(400, "the request is not JSON") from None
        if not isinstance(request, dict):
            raise web.HTTPError(400, "the request is not a JSON object")
        return Job(
            path=Path(contents._get_os_path(path.strip("/"))),
            root=Path(contents.root_dir),
            allow_hidden=contents.allow_hidden,
            request=request,
            version=self.get_query_argument("version", ""),
        )
