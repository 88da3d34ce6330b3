"""Makes a request that is sent again, as after a lost reply, take effect once."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256

_KEPT = 1000


@dataclass
class _Attempt:
    lock: threading.Lock = field(default_factory=threading.Lock)
    result: int | None = None


class Repeats:
    """Remembers the results of the latest requests. One that failed runs again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._attempts: OrderedDict[bytes, _Attempt] = OrderedDict()

    def once(self, request: str, run: Callable[[], int]) -> int:
        with self._lock:
            attempt = self._attempts.setdefault(
                sha256(request.encode(errors="replace")).digest(), _Attempt()
            )
            if len(self._attempts) > _KEPT:
                self._attempts.popitem(last=False)
        with attempt.lock:
            if attempt.result is None:
                attempt.result = run()
            return attempt.result
