"""Binds a result and its outputs to the inputs that it came from."""

import hashlib
import json
from datetime import datetime
from typing import Any

from towpath.models.decision import Decision
from towpath.models.result import Check, FileInfo, Receipt, Result, WebPage
from towpath_store.files.job_path import JobPath


def canonical_sha256(value: Any) -> str:
    """The SHA-256 of a value as UTF-8 JSON with sorted keys and no spaces."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def issue_receipt(job_id: str, result: Result, checks: list[Check], files: list[FileInfo], at: datetime) -> Receipt:
    """`files` is every input, every web page and every file that the result delivers."""
    hashes: dict[str, Any] = {
        "result_sha256": canonical_sha256(result.model_dump(mode="json")),
        "inputs": {info.path: info.sha256 for info in files if JobPath.is_input(info.path)},
        "outputs": {
            info.path: info.sha256
            for info in files
            if not JobPath.is_input(info.path) and (not JobPath.is_web(info.path) or info.path in result.files)
        },
    }
    if pages := [info for info in files if JobPath.is_web(info.path)]:
        hashes["web"] = {info.path: info.model_dump(mode="json", include=set(WebPage.model_fields)) for info in pages}
    return Receipt(job_id=job_id, issued_at=at, result=result, checks=checks, digest=canonical_sha256(hashes), **hashes)


def bind_decisions(receipt: Receipt, decisions: list[Decision]) -> None:
    """They get a hash of their own, over `digest` too, so that `digest` is checked as it always has been."""
    if decisions:
        bound = {"digest": receipt.digest, "decisions": [each.model_dump(mode="json") for each in decisions]}
        receipt.decisions, receipt.decisions_digest = decisions, canonical_sha256(bound)
