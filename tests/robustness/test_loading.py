"""Modules load once and whole, whatever else the process is doing."""

import os
import subprocess
import sys

import pytest

RACE = """
import importlib, os, random, signal, sys, threading, time
import rushlight
rushlight.install()
NAMES = ["nn", "nn.functional", "optim.lr_scheduler", "func", "utils.data", "distributions.kl",
         "autograd.functional", "linalg", "serialization"]
def by_attribute(name):
    module = rushlight
    for part in name.split("."):
        module = getattr(module, part)
    return module
WAYS = [by_attribute, lambda name: importlib.import_module("torch." + name)]
def use(way, name):
    assert set(vars(way(name))) >= set(getattr(way(name), "__all__", ["__file__"])), name
def race(seed):
    signal.alarm(100)
    draw, errors = random.Random(seed), []
    threading.excepthook = lambda failure: errors.append(failure.exc_value)
    sys.addaudithook(lambda event, _: time.sleep(0.0005) if event == "exec" else None)
    threads = [threading.Thread(target=use, args=(draw.choice(WAYS), name))
               for name in draw.sample(NAMES, len(NAMES))]
    [thread.start() for thread in threads]
    if (child := os.fork()) == 0:
        signal.alarm(100)
        [use(way, name) for way in WAYS for name in NAMES]
        os._exit(0)
    [thread.join() for thread in threads]
    assert not errors and os.waitpid(child, 0)[1] == 0, errors
race(int(sys.argv[1]))
"""


def run(code, *arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if "AS_TORCH" not in name}
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", code, *arguments],
        env=environment | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@pytest.mark.parametrize("seed", range(3))
def test_threads_and_a_fork_race_to_first_use(seed):
    run(RACE, str(seed))


def test_an_import_statement_waits_for_another_thread_at_first_use():
    code = """if True:
        import importlib, sys, threading, rushlight
        inside, imported = threading.Event(), threading.Event()
        def pause(event, arguments):
            if event == "exec" and "linalg" in arguments[0].co_filename and not inside.is_set():
                inside.set()
                imported.wait()
        sys.addaudithook(pause)
        threading.Thread(target=lambda: rushlight.linalg.norm).start()
        inside.wait()
        F = importlib.import_module("rushlight.nn.functional")
        imported.set()
        print(F.relu(rushlight.tensor(-1)).item())
    """
    assert run(code) == "0"


def test_modules_outlive_a_patch_of_sys_modules():
    code = """if True:
        import pickle, sys
        from unittest import mock
        with mock.patch.dict(sys.modules):
            import rushlight as first
            layer = first.nn.Linear(1, 1)
            first.ones(1).numpy()
        import numpy, rushlight
        print(rushlight is first, type(pickle.loads(pickle.dumps(layer))) is type(layer))
    """
    assert run(code) == "True True"


def test_a_finaliser_at_exit_is_the_first_to_use_a_module():
    code = """if True:
        import rushlight
        class Last:
            def __del__(self):
                print(rushlight.nn.functional.relu(rushlight.tensor(3)).item())
        last = Last()
    """
    assert run(code) == "3"


def test_a_second_interpreter_is_refused():
    pytest.importorskip("_testcapi")
    code = """if True:
        import _testcapi, rushlight
        _testcapi.run_in_subinterp("try: import rushlight\\nexcept ImportError: print('refused')")
        print(rushlight.ones(1))
    """
    assert set(run(code).splitlines()) == {"refused", "tensor([1.])"}


def test_the_number_of_threads_is_read_when_it_is_first_needed():
    code = "import os, rushlight as rl; os.environ['OMP_NUM_THREADS'] = '7'; "
    assert run(code + "print(rl.get_num_threads())", OMP_NUM_THREADS="1") == "7"
