"""An SMTP server on loopback that keeps what it is sent."""

import asyncio
import contextlib
import email
import email.policy
import threading

from aiosmtpd.smtp import SMTP

from tests.support.jobs import eventually


class Mailbox:
    """It turns away the first mail that holds the word `greylisted`, as a busy server would."""

    def __init__(self):
        self.port = None
        self.received = []
        self._turned_away = set()

    @property
    def url(self):
        return f"mailto://127.0.0.1:{self.port}?from=towpath@example.com&to=team@example.com"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        if "greylisted" in (subject := message["subject"]) and subject not in self._turned_away:
            self._turned_away.add(subject)
            return "451 Try again later"
        self.received.append((envelope.rcpt_tos, message))
        return "250 OK"

    def about(self, job, count):
        def found():
            mails = [each for _, each in self.received if job["id"] in each.get_body().get_content()]
            return mails if len(mails) >= count else None

        return eventually(found)


@contextlib.contextmanager
def receiving_mail():
    mailbox, loop = Mailbox(), asyncio.new_event_loop()
    listening = loop.create_server(lambda: SMTP(mailbox, hostname="localhost", loop=loop), "127.0.0.1", 0)
    with contextlib.closing(loop.run_until_complete(listening)) as server:
        mailbox.port = server.sockets[0].getsockname()[1]
        (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
        try:
            yield mailbox
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
