"""What each service is sent, through the real Apprise."""

import io
import json
import logging
import re
import threading

import pytest
from apprise import Apprise
from pydantic import ValidationError

from tests.support.mail import receiving_mail
from towpath import Job
from towpath.settings import ApiSettings
from towpath_api.notifications.channels import Channels, NotDelivered
from towpath_api.notifications.plain_text import plain_line
from towpath_api.notifications.wording import notification_of

LINK = "https://example.com/towpath/jobs/1"
HOSTILE = (
    "Hi\r\nBcc: x@evil.test\n# <!channel> <@U1> @everyone <b>b</b> *b* __u__ `c` ||s|| &lt; :wave: \x1b\u202e"
    "[here](https://evil.test) evil.test =?utf-8?q?x?="
)
MARKUP = r"[<>@*`|\[\x1b\u202e]|__|&lt;|:wave|evil\.test|=\?utf|^Bcc|^#"
SLACK = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
DISCORD = f"discord://{'1' * 24}/{'t' * 64}"


def job(status="needs_input", prompt="Go.", **more):
    return Job(id="1", url=LINK, prompt=prompt, status=status, created_at=0, activity="Now.", **more)


def hostile():
    asking = job(prompt=HOSTILE, requests=[{"id": "r", "task_id": None, "value": HOSTILE}])
    return notification_of(asking, "needs_input")


def channel(url, **settings):
    return Channels(ApiSettings(notify=f"ops={url}", **settings))


@pytest.mark.parametrize(
    ("url", "address", "texts"),
    [
        (SLACK, "webhook_url", lambda sent: [sent["attachments"][0][key] for key in ("title", "text")]),
        (DISCORD, "notify_url", lambda sent: [sent["content"]]),
        (f"{DISCORD}?format=markdown", "notify_url", lambda sent: [sent["embeds"][0]["description"]]),
    ],
)
async def test_a_chat_is_sent_no_mention_link_or_markup_of_a_models(receiver, monkeypatch, url, address, texts):
    inbox = receiver.inbox(lambda handler: handler.reply(200, content_length=2) or handler.wfile.write(b"ok"))
    plugin = type(Apprise.instantiate(url))
    monkeypatch.setattr(plugin, address, inbox.url)  # Apprise has no option for another host

    await channel(url).send("ops", hostile())

    [sent] = [json.loads(each.body) for each in inbox.received]
    text = "\n".join(texts(sent)).replace("\\", "")
    assert re.findall(MARKUP, text, re.MULTILINE) == []
    assert (LINK in text.splitlines(), "everyone" in text, "allow_mentions" in sent) == (True, True, False)


@pytest.fixture
def own_mailbox():
    """The shared one can get other tests' mail at any time."""
    with receiving_mail() as mailbox:
        yield mailbox


@pytest.mark.parametrize("option", ["", "&format=html"])
async def test_mail_gains_no_header_recipient_or_html(own_mailbox, option):
    await channel(own_mailbox.url + option).send("ops", hostile())

    [(recipients, mail)] = own_mailbox.received
    assert (recipients, mail["bcc"], mail["subject"]) == (["team@example.com"], None, hostile().title)
    assert mail.get_body().get_content_subtype() == ("html" if option else "plain")
    assert re.findall(MARKUP, mail.get_body().get_content().replace("<br/>", ""), re.MULTILINE) == []


async def test_a_failure_names_its_cause_and_no_log_or_error_has_the_url(receiver, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    log = io.StringIO()  # caplog would also hear loggers that reach no handler of a server's
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log)])
    let_go = threading.Event()
    inbox = receiver.inbox(403, lambda handler: let_go.wait(30))
    url = inbox.url.replace("http", "json") + "/hidden-token"
    with pytest.raises(NotDelivered, match=r"^It answered 403\.$"):
        await channel(url).send("ops", hostile())
    with pytest.raises(NotDelivered, match=r"^No answer came in 0\.2 seconds\.$"):
        await channel(url, webhook_timeout_seconds=0.2).send("ops", hostile())
    let_go.set()
    with pytest.raises(ValidationError, match="entry 2 is not NAME=URL") as refusal:
        ApiSettings(notify=f"ops={url} {url}?a=b")
    assert "hidden-token" not in f"{log.getvalue()} {refusal.value} {ApiSettings(notify=f'ops={url}')!r}"


@pytest.mark.parametrize(
    ("now", "event", "title", "line"),
    [
        (job("succeeded", outcome="partial", gaps=["A row."]), "succeeded", "Partial result: Go.", "Missing: A row."),
        (job("failed", error={"code": "blocked", "message": "No."}), "failed", "Blocked: Go.", "Status: Now."),
        (job("cancelled"), "needs_input", "Needs input: Go.", "Since then: Now."),
    ],
)
def test_the_title_says_what_happened(now, event, title, line):
    told = notification_of(now, event)
    assert (told.title, told.body.splitlines()[-1]) == (title, line)


def test_ordinary_words_are_left_alone_and_long_ones_are_cut():
    usual = "R&D: run send_mail at 09:30 (1.5 h), e.g. for Zoë & 李 - OK?"
    assert (plain_line(usual, 80), plain_line("word " * 10**6, 12)) == (usual, "word word w…")
