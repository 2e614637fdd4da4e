"""Who is calling the protocol routes, and what they may do, as the `auth` of a langgraph.json."""

from langgraph_sdk import Auth

from towpath.settings import ApiSettings
from towpath_api.auth.authenticator import refusal_of
from towpath_api.auth.caller import LOCAL_OWNER
from towpath_api.auth.install import add_rules, protect
from towpath_api.auth.keys import Keys, keys_in, parse_keys
from towpath_api.auth.project_auth import BY_KEYS
from towpath_api.auth.protocol_policy import store_root

__all__ = ["auth", "protect", "store_root"]


def _by_keys(keys: Keys) -> Auth:
    async def authenticate(headers: dict[bytes, bytes]) -> Auth.types.MinimalUserDict:
        sent = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in headers.items()}
        if owner := keys.owner_of_request(sent) if keys else LOCAL_OWNER:
            return {"identity": owner}
        raise Auth.exceptions.HTTPException(401, refusal_of(bool(keys_in(sent))))

    setattr(authenticate, BY_KEYS, True)
    built = Auth()
    built.authenticate(authenticate)
    return add_rules(built, shared=bool(keys))


auth = _by_keys(parse_keys(ApiSettings().api_keys))
