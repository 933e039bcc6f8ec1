"""The progress bar."""

import threading

from tqdm import tqdm


class Bar(tqdm):
    """A bar that leaves the process as it was.

    Even when disabled, tqdm's own would start a monitor thread, and make a lock that fixes
    `multiprocessing`'s start method.
    """

    monitor_interval = 0


Bar.set_lock(threading.RLock())
