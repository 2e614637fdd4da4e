"""Who is calling the protocol routes, and what they may do, as the `auth` of a langgraph.json."""

from typing import Any

import httpx
from fastapi import Request
from langgraph_sdk import Auth

from towpath.settings import ApiSettings
from towpath_api.auth.authenticator import KeyLogin
from towpath_api.auth.caller import LOCAL_OWNER
from towpath_api.auth.install import KEY_NAME, add_rules, protect
from towpath_api.auth.keyring import Keyring
from towpath_api.auth.project_auth import BY_KEYS
from towpath_api.auth.protocol_policy import store_root
from towpath_api.errors import Forbidden, Unauthorized
from towpath_api.host.local import LocalHost

__all__ = ["auth", "protect", "store_root"]


def _by_keys(keyring: Keyring) -> Auth:
    login = KeyLogin(keyring)

    async def authenticate(request: Request) -> dict[str, Any]:
        if not keyring.environment:
            return {"identity": LOCAL_OWNER}
        try:
            caller = await login.admit(request, None)
        except (Unauthorized, Forbidden) as problem:
            raise Auth.exceptions.HTTPException(
                403 if isinstance(problem, Forbidden) else 401, problem.detail
            ) from None
        except httpx.HTTPError as error:
            raise Auth.exceptions.HTTPException(503, "The host cannot look keys up just now. Try again.") from error
        return {"identity": caller.owner, KEY_NAME: caller.name}

    setattr(authenticate, BY_KEYS, True)
    built = Auth()
    built.authenticate(authenticate)
    return add_rules(built, shared=bool(keyring.environment))


auth = _by_keys(Keyring(ApiSettings(), LocalHost()))
