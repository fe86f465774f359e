"""Read by the tests' server, so that a request can stand for a user with fewer rights."""

from jupyter_server.auth import Authorizer


class RefuseOnRequest(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        return handler.request.headers.get("X-Refuse") != f"{action} {resource}"


c.ServerApp.authorizer_class = RefuseOnRequest  # noqa: F821
