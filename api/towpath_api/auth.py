"""Who is calling the protocol routes, and what they may do, as the `auth` of a langgraph.json."""

from langgraph_sdk import Auth

from towpath.settings import Settings
from towpath_api.access.door import LOCAL_OWNER, refusal_of
from towpath_api.access.keys import Keys, keys_in, parse_keys
from towpath_api.access.project_login import BY_KEYS
from towpath_api.access.protection import add_rules, protect
from towpath_api.access.rules import store_root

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


auth = _by_keys(parse_keys(Settings().api_keys))
