"""What a workspace adds to a command."""

from bench.contenders import PROJECT, towpath
from bench.figures import Figure
from bench.rows.jobs import finished, submit

ALLOWED_MS = 500


async def command(options):
    """From one model call to the next, with a command between them that changes nothing."""
    count = options.size(5_000)
    inputs = {f"src/{number // 50}/{number}.py": f"VALUE = {number}\n" * 50 for number in range(count)}
    with towpath(PROJECT / "coding.json") as ours:
        _, alone = await _seconds(ours.http, {})
        first, among = await _seconds(ours.http, inputs)
    measure = f"A command in an unchanged workspace of {count:,} files, p50"
    yield Figure(measure, "ms", 1000 * among, "allowed", ALLOWED_MS, "≤ 1")
    yield Figure(measure, "ms", 1000 * among, "an empty workspace", 1000 * alone)
    yield Figure("The first command, which copies them", "ms", 1000 * first, "a later one", 1000 * among)


async def _seconds(http, inputs):
    tasks = [{"worker": "coder", "description": "9"}]
    job = await finished(http, await submit(http, prompt="Time it.", inputs=inputs, tasks=tasks))
    return map(float, job["tasks"][0]["result"].split())
