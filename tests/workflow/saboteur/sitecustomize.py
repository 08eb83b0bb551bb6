"""On PYTHONPATH, with FAULT="kill sort" or "cap sort", brings that fault on a rule's job as it writes."""

import os
import resource
import signal
import sys

fault, rule = os.environ["FAULT"].split()
_, UNCAPPED = resource.getrlimit(resource.RLIMIT_FSIZE)


def is_result(path):
    return "results/" in str(path) and "/logs/" not in str(path) and "/.sortig" not in str(path)


def kill_before_publishing(event, arguments):
    if event == "os.rename" and is_result(arguments[1]) and ".partial" not in str(arguments[1]):
        os.killpg(0, signal.SIGKILL)


def cap_results(event, arguments):
    if event == "open" and isinstance(arguments[2], int) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        if is_result(arguments[0]):
            resource.setrlimit(resource.RLIMIT_FSIZE, (16, UNCAPPED))
        elif "/logs/" in str(arguments[0]):
            resource.setrlimit(resource.RLIMIT_FSIZE, (UNCAPPED, UNCAPPED))


if any(argument.endswith(f".{rule}.py") for argument in sys.orig_argv):
    sys.addaudithook({"kill": kill_before_publishing, "cap": cap_results}[fault])
