"""Answers a question about a code base. An answer is delivered only if its citations are true."""

import os
import re

from towpath_graphs import Candidate, create_supervisor, create_worker

MODEL = os.environ.get("TOWPATH_MODEL")
PLACE = re.compile(r"([\w./-]+\.[A-Za-z]\w*):(\d+)")


def every_place_is_cited(candidate: Candidate) -> list[str]:
    """The built-in check proves each citation. This one keeps the text from pointing anywhere else."""
    named = {(path.removeprefix("/inputs/"), int(line)) for path, line in PLACE.findall(candidate.text)}
    if not named:
        return ["Support the answer with path:line in the text, and a citation for each."]
    cited = {(citation.path, citation.line) for citation in candidate.citations}
    return [f"The text names {path}:{line}, which has no citation." for path, line in sorted(named - cited)]


reader = create_worker(
    MODEL,
    read_only=True,
    system_prompt=(
        "Answer from the code in /inputs/. Give each fact as path:line, with that line quoted exactly. "
        'grep with output_mode="content" shows line numbers.'
    ),
)

supervisor = create_supervisor(
    MODEL,
    workers=[
        {"name": "finder", "description": "Finds where to look. Give it a few keywords.", "graph_id": "finder"},
        {"name": "reader", "description": "Reads code and answers one question about it.", "graph_id": "reader"},
    ],
    system_prompt="Answer a question about a code base. Follow each claim with path:line, and submit its citation.",
    verifiers=[every_place_is_cited],
)
