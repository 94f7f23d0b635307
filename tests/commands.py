"""Commands run in this process, which is many times quicker than starting one."""

import csv
import io

from click.testing import CliRunner

from rulstream.cli import main


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def succeeds(*arguments, **options):
    result = run(*arguments, **options)
    assert result.exit_code == 0, result.output
    return result


def refusal(*arguments, **options):
    """What a command that must fail says."""
    result = run(*arguments, **options)
    assert result.exit_code, result.output
    return result.stderr


def table(text):
    return list(csv.DictReader(io.StringIO(text)))
