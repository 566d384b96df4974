"""Running a command in this process."""

import json
import shlex

import pytest
from typer.testing import CliRunner

from ucrlopt.cli.app import app


def ucrlopt(command, status=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(command, status=0):
    return json.loads(ucrlopt(f"{command} --json", status).stdout, parse_constant=pytest.fail)
