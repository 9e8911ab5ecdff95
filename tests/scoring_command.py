"""Run the command ``score`` where it must succeed, and read its JSON."""

import json


def scored(cli, *arguments):
    """The rows of the result, and what was said on standard error."""
    status, out, err = cli("score", *arguments, "--format", "json", "--shuffles", 5)
    assert status == 0, err
    return json.loads(out)["results"], err


def score_of(cli, *arguments):
    rows, _ = scored(cli, *arguments)
    return rows[0]["score"]
