"""`python -m dq_plugin` is the `dq` command."""

from dq_plugin.cli import main

main()
