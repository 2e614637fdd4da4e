"""The page of a job that has stages, ends partial and is retried."""

from playwright.sync_api import expect

from tests.support.model import say


def test_a_job_whose_tasks_all_failed_is_shown_as_partial_with_a_retry(tab, jobs, model):
    gate, flaky = jobs.step(), jobs.step()
    tasks = [
        {"id": "extract", "worker": "stub", "description": f"wait {gate}\nflaky {flaky} 1"},
        {"id": "write", "worker": "stub", "description": "say Written.", "needs": ["extract"]},
    ]
    job = jobs.submit(model.script(say("All is well.")).marker, tasks=tasks, limits={"task_retries": 0})
    page = tab.page
    tab.go(f"/jobs/{job['id']}")
    expect(page.locator("#tasks")).to_contain_text("waiting for extract")
    gate.open()
    expect(page.locator("#status")).to_have_text("Partial")
    expect(page.locator("#retry")).to_contain_text("Task extract (stub) failed")
    tab.accessible()
    tab.click("Retry the job and 2 tasks")
    expect(page.locator("#status")).to_have_text("Succeeded")
    expect(page.locator("#retry")).to_have_count(0)
