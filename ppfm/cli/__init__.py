"""The command line: parse, call, print. Heavy imports wait until a command needs them."""

import logging
import signal
from typing import Any

import click

import ppfm
from ppfm.cli import auditing, compendium, mining, planning, protecting, publishing, releasing
from ppfm.errors import InputError


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up too
        log, messages = logging.getLogger("ppfm"), logging.StreamHandler()
        log.setLevel(logging.INFO)  # which says how each file was read
        log.addHandler(messages)
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except BrokenPipeError:  # click ends quietly when a reader such as `head` has had enough
            raise
        except OSError as error:
            raise click.ClickException(str(error)) from error
        finally:
            log.setLevel(logging.NOTSET)
            log.removeHandler(messages)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(ppfm.__version__, prog_name="ppfm")
def main() -> None:
    """Mine baskets and publish tags with privacy, and reproduce two papers on how to do so."""


for group in (publishing, releasing, planning, mining, auditing, protecting, compendium):
    for command in group.COMMANDS:
        main.add_command(command)
