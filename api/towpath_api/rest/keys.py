"""Routes with which an admin makes, lists and revokes keys."""

from fastapi import APIRouter

from towpath.models.keys import KeyList, KeySpec, NewKey
from towpath_api.auth.authenticator import Authenticator
from towpath_api.auth.dependencies import Admin
from towpath_api.http.problems import PROBLEMS, ProblemRoute


def key_routes(authenticator: Authenticator) -> APIRouter:
    router = APIRouter(prefix="/v1/keys", tags=["Keys"], route_class=ProblemRoute, responses=PROBLEMS)
    keyring = authenticator.keyring

    @router.post("", status_code=201)
    async def create_key(admin: Admin, body: KeySpec) -> NewKey:
        """Make a key. The answer is the only place where it is shown, since only its hash is stored."""
        return await authenticator.create_key(body, admin)

    @router.get("")
    async def list_keys(admin: Admin) -> KeyList:
        """Every owner's keys, by name."""
        return KeyList(items=await keyring.search())

    @router.delete("/{name}", status_code=204)
    async def revoke_key(admin: Admin, name: str) -> None:
        """End a key, with its sessions and its open streams. The jobs and schedules that it made go on."""
        await keyring.revoke(name, admin)

    return router
