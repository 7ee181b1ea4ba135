"""A terminal to give to a program as `device`."""

import os
import pty
import re
import select
import termios

from harness import wait_until

WHERE_IS_THE_CURSOR = b"\033[6n"


class Terminal:
    def __init__(self):
        self._screen, self.device = pty.openpty()
        termios.tcsetwinsize(self.device, (40, 120))
        self._shown = b""

    def shown(self):
        """All that has been written to it so far."""
        while select.select([self._screen], [], [], 0)[0]:
            text = os.read(self._screen, 65536)
            self._shown += text
            os.write(self._screen, b"\033[1;1R" * text.count(WHERE_IS_THE_CURSOR))
        return self._shown

    def wait_for(self, pattern):
        wait_until(lambda: re.search(pattern, self.shown()))

    def close(self):
        os.close(self._screen)
        os.close(self.device)
