"""Work for a worker process, in a module that is quick to import."""

import time


def sleep_for_task(work):
    seconds, _samples = work
    time.sleep(seconds)
