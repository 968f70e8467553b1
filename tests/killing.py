"""Kill a `dq` command at random moments."""

import multiprocessing
import random
import signal
import time

# Each run is forked from a process that has imported the libraries and, unlike pytest's, has no threads.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "dq_plugin.cli.commands",
        "dq_plugin.ingesting",
        "dq_plugin.publishing",
        "dq_plugin.methods.scorecard",
        "pytest",
    ]
)


def killed_runs(*arguments, kills=50, prepare=lambda: None):
    """Run the command again and again, and yield after each run, until SIGKILL has cut `kills` of them short.

    The first run is left to end, to learn how long one takes. `prepare` is called before each.
    """
    moments, seconds = random.Random(0), None
    while kills:
        prepare()
        process = _FORKS.Process(target=_run, args=([str(each) for each in arguments],))
        process.start()
        started = time.monotonic()
        process.join(None if seconds is None else moments.uniform(0, 1.1 * seconds))
        process.kill()
        process.join()
        if process.exitcode == -signal.SIGKILL:
            kills -= 1
        else:
            assert process.exitcode in (0, 1), f"dq exited with {process.exitcode}"
            seconds = time.monotonic() - started
        yield


def _run(arguments):
    import sys

    from dq_plugin.cli import main
    from dq_plugin.publishing import parquet

    # Or most kills would find a publish waiting.
    parquet.GRACE = 0

    sys.argv = ["dq", *arguments]
    main()
