"""The group of commands, and the one place where errors become exit codes."""

import logging
from importlib import import_module

import click

from donewatch.cli.output import LogLines, complain, exit_codes_help
from donewatch.cli.process import prepare_streams
from donewatch.errors import Undetermined, UsageError
from donewatch.log import log
from donewatch.version import __version__

# A command's module is loaded only when it runs.
_COMMANDS = {
    "waiting": ("wait", "status", "record"),
    "files": ("replay",),
    "dashboard": ("watch", "demo"),
    "auditing": ("list", "report", "check"),
    "acting": ("allow", "deny", "send", "interrupt", "budget", "stop"),
    "serving": ("serve",),
}

_EXAMPLES = """\b
Examples:
  donewatch demo                          see it work, with no key
  donewatch wait sesn_123 --timeout 2h    return when the work is over
  donewatch status sesn_123 --json        the verdict now, and why
  donewatch watch                         the workspace's dashboard
  donewatch replay export.json            the verdict of a saved session

\b
The key is read from ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN, and the
address from ANTHROPIC_BASE_URL. A SESSION is its id or its Console URL.
"""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _COMMANDS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module, names in _COMMANDS.items():
            if cmd_name in names:
                command: click.Command = getattr(
                    import_module(f"donewatch.cli.{module}"), f"{cmd_name}_command"
                )
                return command
        return None


@click.group(
    cls=_Commands,
    epilog=f"{_EXAMPLES}\n{exit_codes_help()}",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="donewatch %(version)s")
@click.option("--workspace", metavar="ID", hidden=True)
def app(workspace: str | None) -> None:
    """Says whether a Claude Managed Agents session is truly done, and if not, why not."""


def run(arguments: list[str]) -> int:
    prepare_streams()
    log.addHandler(LogLines())
    log.setLevel(logging.INFO)
    try:
        code = app.main(arguments, "donewatch", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        return 130
    except UsageError as error:
        complain(error)
        return 2
    except Undetermined as error:
        complain(error)
        return 8
    except Exception as error:
        complain(f"unexpected {type(error).__name__}: {error}")
        return 8
    return code or 0
