"""Saying whether memd works here, and what to do if not."""

from dataclasses import asdict

import typer

from memd.cli.options import AsJson
from memd.cli.terminal import progress, say, say_json


def doctor(as_json: AsJson = False) -> None:
    """Check the daemon, database, model and each client, and give a fix for each problem."""
    from memd.cli.checkup import Checkup
    from memd.cli.installation import find_site

    with progress("Checking"):
        checkup = Checkup(find_site())
        checkup.run()
    if as_json:
        problems = [asdict(problem) for problem in checkup.problems]
        say_json({"ok": not problems, "checks": checkup.checks, "hosts": checkup.hosts, "problems": problems})
    else:
        for name, result in checkup.checks.items():
            say(f"{name:<14}{result}")
        for host in checkup.hosts:
            say(f"{host['host']:<14}Compaction is {host['compaction']}. {host['why']}")
        for problem in checkup.problems:
            say(f"\nProblem: {problem.problem}\nFix: {problem.fix}")
    if checkup.problems:
        raise typer.Exit(1)
