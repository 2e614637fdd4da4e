"""python -m bench.injection [embedded | cluster] [--sample N] [--only PATTERN] [--case NAME] [--list]"""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict
from fnmatch import fnmatch

from bench.injection.kinds import KINDS
from bench.injection.run import FAULTS, PATIENCE, list_cases, run, sample
from bench.injection.servers import servers
from bench.injection.trial import Case
from tests.support import forking, hosts


def named_case(name):
    parts = name.split(":")
    if len(parts) != 3 or parts[0] not in KINDS or parts[1] not in FAULTS:
        wanted = f"KIND:FAULT:WRITE. The kinds are {', '.join(KINDS)}, and the faults {', '.join(FAULTS)}"
        raise argparse.ArgumentTypeError(f"{name!r} is not {wanted}")
    return Case(*parts)


def parse():
    parser = argparse.ArgumentParser(prog="python -m bench.injection")
    parser.add_argument("backend", nargs="?", choices=("embedded", "cluster"), default="embedded")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="the cases that match, such as 'led:crash:*'")
    parser.add_argument("--sample", type=int, metavar="N", help="only that many, chosen by the seed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--list", action="store_true", help="print the cases' names, and try none")
    parser.add_argument("--case", type=named_case, action="append", help="replay a case, and print what it did")
    parser.add_argument("--patience", type=float, default=PATIENCE, help="seconds unchanged until a job has hung")
    return parser.parse_args()


def account_of(trial):
    """The job's writes in order, each with its process, and all that the audit saw."""
    writes = [
        f"  {pid} {' '.join(names)}{'  <- the fault' if trial.case.write in names else ''}"
        for pid, names in trial.folder.logged()
    ]
    evidence = json.dumps(trial.evidence and asdict(trial.evidence), indent=1)
    return "\n".join([f"{trial.case} made these writes:", *writes, evidence])


def show(trial, *, in_full):
    for finding in trial.findings:
        print(f"{trial.case}  {finding.kind}: {finding.detail}", flush=True)
    if in_full:
        print(account_of(trial))
    elif trial.findings:  # timing plays a part, so a replay may not break
        with tempfile.NamedTemporaryFile("w", prefix="towpath-case-", suffix=".txt", delete=False) as kept:
            kept.write(account_of(trial))
        print(f"{trial.case}  is described in {kept.name}", flush=True)


def main():
    options, began = parse(), time.monotonic()
    hosts.fork = forking.Forked
    with servers(options.backend) as system:
        cases = options.case or [case for case in list_cases(system) if fnmatch(str(case), options.only)]
        cases = sample(cases, options.sample, options.seed) if options.sample else cases
        if not cases:
            sys.exit(f"No case matches {options.only!r}. --list shows their names.")
        if options.list:
            print(*cases, sep="\n")
            return
        report = run(system, cases, patience=options.patience, on_trial=lambda each: show(each, in_full=options.case))
        if options.case:
            print(*(f"The log of {host.url}:\n{host.log}" for host in system.hosts), sep="\n")
    print(f"{len(cases)} cases in {time.monotonic() - began:.0f} s. Faults that struck: {dict(+report.struck)}")
    print(f"write not made: {len(report.unreached)} {dict(Counter(case.write for case in report.unreached))}")
    kinds = Counter(kind for trial in report.broken for kind in {finding.kind for finding in trial.findings})
    print(f"broken jobs: {len(report.broken)} {dict(kinds)}")
    sys.exit(bool(report.broken) or not report.struck.total())


if __name__ == "__main__":
    main()
