"""Fuzzes one of the modules in tests/fuzz/targets.

    python tests/fuzz/run.py indices --seconds 600   # guided by coverage, with atheris
    python tests/fuzz/run.py indices --inputs 5000   # seeded random bytes, without it
    python tests/fuzz/run.py indices --replay build/fuzz/indices/crash-...

A target has `exercise(data: bytes)`, which raises only on a fault, and may have `seeds()`, a list
of inputs to start from. C++ gives coverage only in a sanitized build. The corpus and the inputs
that failed are kept in build/fuzz/TARGET.
"""

import argparse
import faulthandler
import importlib
import logging
import os
import random
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
if __name__ == "__main__":
    sys.path[0] = str(TESTS)

from support.isolation import capped_environment, memory_cap  # noqa: E402

TARGETS = sorted(path.stem for path in (TESTS / "fuzz" / "targets").glob("*.py"))
# For parsers written in Python, the packages that atheris takes coverage from.
INSTRUMENTED = {"checkpoints": ["rushlight", "zipfile"]}
SPARE_MEMORY = 512 << 20
SECONDS_FOR_ONE_INPUT = 30
RANDOM_BYTES = 512


def load(name):
    return importlib.import_module(f"fuzz.targets.{name}")


def seeds_of(target):
    return target.seeds() if hasattr(target, "seeds") else []


def random_inputs(target, count, seed=0):
    """The target's seeds as they are, and then damaged seeds and noise."""
    rng, seeds = random.Random(seed), seeds_of(target)
    yield from seeds[:count]
    for _ in range(count - len(seeds)):
        if not seeds or rng.random() < 0.1:
            yield rng.randbytes(RANDOM_BYTES)
            continue
        data = bytearray(rng.choice(seeds))
        for _ in range(rng.choice([1, 1, 2, 4])):
            at = rng.randint(0, len(data))
            data[at : at + rng.choice([0, 1, 1, 1, 9])] = rng.randbytes(rng.choice([0, 1, 1, 1]))
        yield bytes(data)


def capped():
    return memory_cap(SPARE_MEMORY)


def run_guided(name, seconds, folder):
    import atheris

    corpus = folder / "corpus"
    corpus.mkdir(exist_ok=True)
    flags = [
        f"-max_total_time={seconds}", f"-timeout={SECONDS_FOR_ONE_INPUT}", "-print_final_stats=1",
        f"-artifact_prefix={folder}/", "-len_control=0", "-verbosity=0", "-detect_leaks=0",
        # A vast request is to fail and raise, which libFuzzer's own limit would not let it do.
        "-rss_limit_mb=0",
    ]  # fmt: skip
    # Open throughout, since submodules load on first use.
    with atheris.instrument_imports(include=INSTRUMENTED.get(name, [f"fuzz.targets.{name}"])):
        target = load(name)
        for number, data in enumerate(random_inputs(target, len(seeds_of(target)) or 100)):
            (corpus / f"seed-{number}").write_bytes(data)
        atheris.Setup([sys.argv[0], *flags, str(corpus)], target.exercise)
        with capped():
            atheris.Fuzz()


def run_random(name, count, seed, folder):
    target, running = load(name), folder / f"crash-seed-{seed}"
    faulthandler.enable()
    # Each input is written out before it runs, since a crash leaves no later chance.
    with capped(), running.open("wb", buffering=0) as file:
        for data in random_inputs(target, count, seed):
            file.seek(0)
            file.truncate(file.write(data))
            faulthandler.dump_traceback_later(SECONDS_FOR_ONE_INPUT, exit=True)
            target.exercise(data)
    faulthandler.cancel_dump_traceback_later()
    running.unlink()
    print(f"{count} inputs, no findings")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("target", choices=TARGETS)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--seconds", type=int, help="run atheris for this long")
    mode.add_argument("--inputs", type=int, help="run this many random inputs")
    mode.add_argument("--replay", type=Path, help="run the input in this file")
    parser.add_argument("--seed", type=int, help="of the random inputs")
    options = parser.parse_args()
    if options.seed is not None and options.inputs is None:
        parser.error("--seed goes with --inputs")
    if capped_environment() != dict(os.environ):
        os.execve(sys.executable, sys.orig_argv, capped_environment())
    folder = TESTS.parent / "build" / "fuzz" / options.target
    folder.mkdir(parents=True, exist_ok=True)
    if options.seconds is not None:
        run_guided(options.target, options.seconds, folder)
    elif options.inputs is not None:
        run_random(options.target, options.inputs, options.seed or 0, folder)
    else:
        target = load(options.target)
        logging.basicConfig(level=logging.INFO, format="%(message).700s")
        faulthandler.enable()
        with capped():
            target.exercise(options.replay.read_bytes())


if __name__ == "__main__":
    main()
