"""The `rulstream` command. Each subcommand imports its heavy libraries only when it runs."""

import atexit
import gc
import importlib
from typing import Any

import click

from rulstream.errors import RulstreamError

COMMANDS = (
    "serve",
    "predict",
    "replay",
    "bridge",
    "notify",
    "export",
    "fetch",
    "train",
    "evaluate",
)
# The extra that brings each library.
EXTRAS = dict.fromkeys(("torch", "onnx", "onnxscript", "lightgbm", "scipy"), "train")
EXTRAS["matplotlib"] = "evaluate"


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"rulstream.cli.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has left
        except (RulstreamError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            if error.name not in EXTRAS:
                raise
            raise click.ClickException(
                f"this command needs {error.name}: in the checkout, run "
                f"pip install '.[{EXTRAS[error.name]}]'"
            ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rulstream")
def main() -> None:
    """Remaining useful life (RUL) of engines, from their sensor readings."""
    # Searching the libraries' objects for cycles, at import and at exit, is a sixth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
