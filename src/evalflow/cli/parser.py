"""The command line. A command's module is imported only when it runs, to keep help immediate."""

import argparse
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from evalflow.cli.status import guarded

_RUN_HELP = """\
examples:
  evalflow run                                      the shipped example
  evalflow run data=answers.csv metrics=rag         a file and a metric set
  evalflow run data=answers.csv 'metrics=[faithfulness,toxicity]' data.columns.query=question
  evalflow run recipe=support_bot out=some/folder   conf/recipe/support_bot.yaml, or a path
  evalflow run thresholds.toxicity.max_mean=5       change one setting
  evalflow run baseline=baseline.json               fail if worse than an earlier run
  evalflow run -m data=a.csv,b.csv                  a sweep
  evalflow run judge=openai --dry-run               what an LLM judge would cost
  evalflow run judge=ollama judge.model=llama3.1:8b
  evalflow run -m data=questions.csv target.model=a,b target.prompt=v1.txt,v2.txt
  evalflow run resume=runs/FOLDER budget=10         go on with a run that was stopped

groups: recipe, datasets, metrics, thresholds, analyzer, judge, target, engine, tracking
judges: local, openai, ollama, vllm, azure, trustwise, and any in conf/judge/

exit status: 0 passed, 1 a gate failed, 2 bad recipe or input, 3 the run broke or was stopped
"""
_REPRODUCE_HELP = """\
examples:
  evalflow reproduce runs/FOLDER
  evalflow reproduce runs/FOLDER data=moved.csv     the data is elsewhere now
  evalflow reproduce runs/FOLDER data.sample=50     check some rows only
  evalflow reproduce runs/FOLDER target=none        score the recorded answers again

exit status: 0 the same scores, 1 others or only a part, 2 it cannot be run, 3 the run broke
"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A legacy terminal must not fail a finished run.
        sys.stdout.reconfigure(errors="replace")
    words = list(sys.argv[1:] if argv is None else argv)
    parser, commands = _parsers()
    if not words or words[0] not in commands:
        parser.parse_args(list(map(_without_value, words)) or ["--help"])
    # Parsed apart, since only a parser without subcommands takes flags between overrides.
    known, unknown = commands[words[0]].parse_known_intermixed_args(words[1:])
    if unknown:
        commands[words[0]].error(f"unrecognized argument: {_without_value(unknown[0])}")
    name, arguments, is_own_process = words[0], vars(known), argv is None

    def work() -> int:
        if is_own_process:
            _start_up(name, arguments)
        return int(import_module(f"evalflow.cli.{name}").command(**arguments))

    try:
        status = guarded(work)
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        status = 130
    if is_own_process:
        from evalflow.patience import exit_regardless

        gc.freeze()  # Or Python would search every object once more as it exits.
        exit_regardless(status)
    return status


def _start_up(command: str, arguments: dict[str, Any]) -> None:
    """Imports and rows make many objects and few cycles, so the collector looks less often."""
    gc.disable()
    if _may_log(command, arguments):
        from evalflow.tracking import process

        process.start()
    import_module(f"evalflow.cli.{command}")
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def _may_log(command: str, arguments: dict[str, Any]) -> bool:
    """Guess, since reading the recipe takes a second in which MLflow can be imported as well."""
    if command != "run":
        return command == "upload"
    is_off = {"tracking=none", "tracking.enabled=false"} & set(arguments["overrides"])
    return not (is_off or any(arguments[flag] for flag in ("dry_run", "cfg", "info")))


def _without_value(word: str) -> str:
    """argparse repeats what it refuses, and the value may be a key."""
    key, equals, _ = word.partition("=")
    return f"{key}=..." if equals else word


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser("evalflow", description="Evaluate LLM applications.")
    parser.add_argument("--version", action="version", version=f"evalflow {version('evalflow')}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, purpose: str, epilog: str | None = None) -> argparse.ArgumentParser:
        formatter = argparse.RawDescriptionHelpFormatter
        return commands.add_parser(
            name, help=purpose, description=purpose, epilog=epilog, formatter_class=formatter
        )

    run = command("run", "score datasets from a recipe", _RUN_HELP)
    run.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    run.add_argument("-m", "--multirun", action="store_true", help="run a job for each combination")
    run.add_argument("--dry-run", action="store_true", help="count calls and cost, and make none")
    run.add_argument("-c", "--cfg", choices=["job", "hydra", "all"], help="print the config only")
    run.add_argument("--resolve", action="store_true", help="with --cfg: resolve interpolations")
    run.add_argument("-p", "--package", help="with --cfg: print only this part")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    run.add_argument("-i", "--info", nargs="?", const="all", choices=topics, help="describe Hydra")
    run.add_argument("-cd", "--config-dir", type=Path, help="search this folder before ./conf")

    compare = command("compare", "rank runs, and say which differences are real")
    compare.add_argument(
        "runs", nargs="+", metavar="RUN", help="a run folder, a sweep's folder or an MLflow run id"
    )
    compare.add_argument("--baseline", metavar="RUN", help="a run or its name; default: the first")
    compare.add_argument("--primary", metavar="METRIC", help="rank by this; default: the first")
    compare.add_argument(
        "--slice",
        dest="slices",
        action="append",
        default=[],
        metavar="COLUMN",
        help="break down by this column; default: the recipe's slices",
    )
    compare.add_argument("--ungrouped", action="store_true", help="take all rows as independent")
    forms = ["console", "markdown", "json", "html"]
    compare.add_argument("--format", dest="form", choices=forms, default="console", help="to print")
    compare.add_argument("--out", type=Path, metavar="FOLDER", help="write every format and plots")

    baseline = command("baseline", "write a run's scores to a small file, to commit and gate on")
    baseline.add_argument("run", metavar="RUN", help="a run folder or an MLflow run id")
    baseline.add_argument(
        "--out",
        type=Path,
        default=Path("baseline.json"),
        metavar="FILE",
        help="default: %(default)s",
    )

    calibrate = command("calibrate", "fit a judge's scores to a run's labels")
    calibrate.add_argument("run", metavar="RUN", help="a run folder or an MLflow run id")
    calibrate.add_argument("--metric", help="default: each that has labels")
    calibrate.add_argument("--out", type=Path, metavar="FILE", help="default: in calibrations/")

    reproduce = command("reproduce", "run a run again, and say what differs", _REPRODUCE_HELP)
    reproduce.add_argument("run", metavar="RUN", help="a run folder or an MLflow run id")
    reproduce.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for run")
    reproduce.add_argument("--tolerance", type=float, help="default: 0.01 on a scale of 100")
    reproduce.add_argument("--dry-run", action="store_true", help="count calls and cost only")

    init = command("init", "write a small working conf/ to start from")
    init.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: here")
    init.add_argument("--walkthrough", action="store_true", help="write a toy bot to sweep instead")

    cache = command("cache", "show what the result cache holds, or clear it")
    cache.add_argument("action", nargs="?", choices=["clear"], help="default: only show it")
    cache.add_argument("--metric", help="clear only this metric's results; 'target' for answers")
    cache.add_argument("--older-than", metavar="AGE", help="clear only those, as in 12h or 30d")

    metrics = command("metrics", "list metrics with their inputs, settings and direction")
    metrics.add_argument("plugins", nargs="*", type=Path, metavar="FILE", help="your own metrics")

    upload = command("upload", "log finished runs and sweeps that MLflow lacks")
    upload.add_argument("folders", nargs="*", type=Path, metavar="FOLDER", help="default: runs/*")
    upload.add_argument("--uri", help="default: the store that each run was meant for")

    ui = command("ui", "open MLflow's UI on loopback")
    ui.add_argument("--port", type=int, help="default: 5000, or any free port")
    ui.add_argument("--no-browser", action="store_true", help="only print the address")

    for reader in (compare, baseline, calibrate, reproduce, ui):
        reader.add_argument("--uri", help="default: MLFLOW_TRACKING_URI, else runs/mlflow.db")
    return parser, commands.choices
