"""What a child's process is like."""

import os
import signal
from contextlib import closing

from tilebook.tuner.measure.child import Child


def test_it_gets_no_ctrl_c_but_stays_in_our_session_where_its_niceness_counts():
    with closing(Child("importlib:import_module", "os")) as child:
        assert child.call("getpgid", 0, seconds=60) != os.getpgid(0)
        assert child.call("getsid", 0, seconds=60) == os.getsid(0)


def test_writing_to_the_terminal_cannot_stop_it():
    with closing(Child("importlib:import_module", "signal")) as child:
        assert child.call("getsignal", signal.SIGTTOU, seconds=60) == signal.SIG_IGN


def test_it_collects_garbage_but_not_among_its_imports():
    with closing(Child("importlib:import_module", "gc")) as child:
        assert child.call("isenabled", seconds=60)
        assert child.call("get_freeze_count", seconds=60) > 0
