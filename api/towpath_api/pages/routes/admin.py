"""The admin's page: the queue, the runners, awaited providers, budgets and keys. It shows no text of any job."""

from fastapi import APIRouter, Request, Response

from towpath.models.keys import KeySpec
from towpath.models.usage import BudgetSpec
from towpath_api.auth.authenticator import authenticator_of
from towpath_api.auth.dependencies import Admin
from towpath_api.errors import Invalid
from towpath_api.host.local import LocalHost
from towpath_api.oversight import budgets
from towpath_api.oversight.activity import activity
from towpath_api.pages.forms import checked
from towpath_api.pages.routes.job_actions import Posted
from towpath_api.pages.templating import page_router, render, see


def admin_pages(host: LocalHost) -> APIRouter:
    router = page_router("/admin")

    @router.get("")
    async def overview(request: Request, admin: Admin) -> Response:
        keys, spending = await authenticator_of(request).keyring.search(), await budgets.every_budget(host)
        return render(
            request,
            "admin.html",
            activity=await activity(host),
            budgets=spending,
            keys=keys,
            why_no_keys=authenticator_of(request).why_no_keys,
            owners=sorted({admin.owner, *(key.owner for key in keys), *(budget.owner for budget in spending)}),
            admin=admin,
        )

    @router.post("/budgets")
    async def set_budget(request: Request, admin: Admin, fields: Posted) -> Response:
        try:
            dollars = float(fields.get("monthly_usd", "").strip().removeprefix("$"))
        except ValueError:
            raise Invalid("Give an amount in dollars, such as 200 or 12.50.", "monthly_usd") from None
        await budgets.set_budget(host, fields.get("owner", "").strip(), checked(BudgetSpec, {"monthly_usd": dollars}))
        return see(request, "/admin#budgets")

    @router.post("/budgets/{owner:path}/remove")
    async def remove_budget(request: Request, admin: Admin, owner: str) -> Response:
        await budgets.remove_budget(host, owner)
        return see(request, "/admin#budgets")

    @router.post("/keys")
    async def create_key(request: Request, admin: Admin, fields: Posted) -> Response:
        given = {name: text for name in KeySpec.model_fields if (text := fields.get(name, "").strip())}
        made = await authenticator_of(request).create_key(checked(KeySpec, given), admin)
        return render(request, "new-key.html", made=made)

    @router.post("/keys/{name}/revoke")
    async def revoke_key(request: Request, admin: Admin, name: str) -> Response:
        await authenticator_of(request).keyring.revoke(name, admin)
        return see(request, "/admin#keys")

    return router
