"""The usage page and the admin's page."""

from datetime import date

import httpx
import pytest
from playwright.sync_api import expect

from tests.api.pages.test_access import signed_in
from tests.support.model import Reply
from tests.support.owners import KEYS
from towpath import UsageRow
from towpath_api.pages.usage_chart import chart_of


def test_an_admin_sets_a_budget_makes_and_revokes_a_key_and_reads_the_chart(tabs, our_owners, model):
    payer = our_owners.member("payer")
    payer.finished(payer.plan(model.script(Reply("Done.", tokens=(4000, 0))).marker, worker="researcher"))
    payer.asking(payer.plan("ask Is the merger secret?", prompt="Plan the merger."))
    tab = signed_in(tabs, our_owners.host, KEYS["root"], "/admin")
    tab.tolerate("422")
    page = tab.page
    budgets, keys = page.locator("#budgets"), page.locator("#keys")
    expect(page.locator("#queue")).to_contain_text("payer")
    assert "merger" not in page.content()

    budgets.get_by_label("Owner").fill("payer")
    budgets.get_by_label("Dollars a month").fill("plenty")
    tab.click("Set the budget")
    expect(budgets.locator(".fault")).to_contain_text("Give an amount")
    budgets.get_by_label("Dollars a month").fill("$1250")
    tab.click("Set the budget")
    expect(budgets).to_contain_text("of $1,250.00")

    keys.get_by_label("Name").fill("auditor")
    keys.get_by_label("Owner").fill("payer")
    keys.get_by_label("Role").select_option("viewer")
    tab.click("Make the key")
    sent = {"x-api-key": keys.get_by_label("The new key").input_value()}
    expect(keys.locator("li", has_text="auditor")).to_contain_text("viewer of payer")
    tab.accessible()
    with httpx.Client(base_url=our_owners.host.url, headers=sent, trust_env=False, timeout=60) as auditor:
        assert "budget of <b>$1,250.00" in auditor.get("/usage").text
        keys.get_by_label("Revoke auditor").click()
        tab.click("Revoke the key", keys.locator("li", has_text="auditor"))
        expect(keys.locator("li", has_text="auditor")).to_have_count(0)
        assert auditor.get("/usage").status_code == 401
    budgets.get_by_label("Remove the budget of payer").click()
    tab.click("Remove the budget", budgets.locator("li", has_text="payer"))
    expect(budgets.locator("li", has_text="payer")).to_contain_text("no budget")

    budgets.get_by_role("link", name="payer").click()
    page.get_by_role("link", name="Key", exact=True).click()
    expect(page.get_by_role("img", name="Bar chart of cost by day").locator("rect").last).to_contain_text("payer: $")
    tab.accessible()


@pytest.mark.unit
def test_bars_stack_to_a_round_scale_and_small_names_share_a_colour():
    days = [date(2030, 5, 1), date(2030, 5, 2)]
    rows = [UsageRow(day=days[1], owner="o", model=f"m{size}", input_tokens=size) for size in range(1, 8)]
    chart = chart_of(rows, days, "model", "tokens")
    assert ([amount for _, amount in chart.lines], chart.peak) == ([0, 10, 20, 30], (days[1], 28))
    empty, full = (bar.segments for bar in chart.bars)
    assert (empty, [part.name for part in full]) == ([], ["m7", "m6", "m5", "m4", "m3", "all others"])
    assert (full[-1].amount, full[-1].top) == (3, pytest.approx(100 * 2 / 30))
    assert chart_of(rows, days, "model", "cost").bars[1].segments == []
