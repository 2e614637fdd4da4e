"""What the embedded server stores."""

import json
import random

from bench.contenders import JOBS, towpath
from bench.copies import stored_bytes
from bench.figures import Figure, expect
from bench.rows.jobs import finished

FILE_BYTES = 100_000
SPEC = {"prompt": "Go.", "tasks": [{"worker": "echo", "description": "0"}], "synthesize": False}


async def resubmit(options):
    """Stored by ten submissions of the same 500 files, 50 MB, against one; and by a follow-up."""
    files = [("files", (f"folder/{number}.md", _content(number))) for number in range(options.size(500))]
    with towpath(JOBS) as ours:
        http, empty = ours.http, stored_bytes(ours.host.data_dir)

        async def stored_after(**request):
            job_id = (await http.post("/v1/jobs", **request)).raise_for_status().json()["id"]
            await finished(http, job_id)
            name, content = files[-1][1]
            expect((await http.get(f"/v1/jobs/{job_id}/files/inputs/{name}")).content, content, "An input")
            return job_id, (stored_bytes(ours.host.data_dir) - empty) / 10**6

        steps = [await stored_after(data={"spec": json.dumps(SPEC)}, files=files) for _ in range(10)]
        (_, one), (last, ten) = steps[0], steps[-1]
        _, more = await stored_after(json=SPEC | {"after": last})
    yield Figure(f"Stored by ten submissions of the same {len(files)} files", "MB", ten, "by one", one, "≤ 1.2")
    yield Figure("Stored by a follow-up of such a job", "MB", more - ten, "by the job", one)


def _content(number):
    """Lines of text that no other file shares."""
    chance = random.Random(number)
    return "".join(f"{chance.randbytes(39).hex()} \n" for _ in range(FILE_BYTES // 80)).encode()
