"""A durable Agent Protocol server for any LangGraph project. Importing this loads no graph library."""

from towpath_server.app.serve import serve
from towpath_server.backends.embedded.data_dir import backup, running_server
from towpath_server.backends.migrate import migrate
from towpath_server.errors import StartupError
from towpath_server.project.config import Project, load_project
from towpath_server.settings import ServerSettings

__all__ = ["Project", "ServerSettings", "StartupError", "backup", "load_project", "migrate", "running_server", "serve"]
