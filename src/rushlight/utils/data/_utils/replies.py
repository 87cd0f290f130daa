"""How a worker's reply reaches its loader.

Large storages are copied through trays: shared memory that is used again and again, since fresh
pages cost several times as much as the copies. The rest is pickled through the connection.
"""

from __future__ import annotations

import io
import os
import pickle
import queue
import socket
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from rushlight import _C, Tensor, _tensor, _utils
from rushlight._core.mapped_memory import anonymous_file, map_shared
from rushlight.storage import UntypedStorage

_SMALLEST_ON_TRAY = 1 << 15
_OVER_A_STORAGE = _utils._rebuild_tensor_v2, _utils._rebuild_tensor_v3
# Starts a message to a worker that gives back a tray. No pickled task starts so.
TRAY_RETURNED = b"T"


def _from_tray(index: int) -> UntypedStorage:
    raise pickle.UnpicklingError("only a loader can read its worker's reply")


def _without_the_rest(rebuild: Any, arguments: Any) -> Any:
    """The same tensor over a storage of its own, if it shows only part of the one that it has."""
    if rebuild is _tensor._rebuild_from_type_v2:
        inner, kind, inner_arguments, state = arguments
        return inner, kind, _without_the_rest(inner, inner_arguments), state
    if rebuild not in _OVER_A_STORAGE:
        return arguments
    storage, offset, size, stride, *others = arguments
    dtype = storage.dtype if rebuild is _utils._rebuild_tensor_v2 else others[2]
    view = _C._window_on_storage(storage.untyped()._bytes(), dtype, offset, size, stride)
    if view.nbytes >= storage.nbytes():
        return arguments
    own = view.clone()
    elements = UntypedStorage._of(own)
    is_typed = rebuild is _utils._rebuild_tensor_v2
    return elements._as(dtype) if is_typed else elements, 0, size, own.stride(), *others


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.large: list[UntypedStorage] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            # A view is pickled with all of its storage, which may be the whole dataset.
            rebuild, arguments, *rest = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
            return rebuild, _without_the_rest(rebuild, arguments), *rest
        if type(value) is UntypedStorage and value.nbytes() >= _SMALLEST_ON_TRAY:
            self.large.append(value)
            return _from_tray, (len(self.large) - 1,)
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    large: list[UntypedStorage]

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self.large.__getitem__ if found is _from_tray else found


class Reply(NamedTuple):
    """The task's number stands apart, so that it survives contents that cannot be read."""

    number: int
    pickled: bytes
    large: list[UntypedStorage]

    def contents(self) -> Any:
        """What the worker gave to `Sender.pack`."""
        unpickler = _Unpickler(io.BytesIO(self.pickled))
        unpickler.large = self.large
        return unpickler.load()


def _socket_of(connection: Connection) -> socket.socket:
    channel = socket.socket(fileno=os.dup(connection.fileno()))
    # A default timeout would otherwise make the connection non-blocking too.
    channel.setblocking(True)
    return channel


class Parcel(NamedTuple):
    """A reply that no longer depends on the tensors in it, which the dataset may reuse."""

    message: bytes
    # That of a new tray, which follows the message.
    descriptor: int | None


class Sender:
    """A worker's end. One thread may pack while others send, and take trays back."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._channel = connection, _socket_of(connection)
        self._trays: dict[int, memoryview] = {}
        self._free: queue.SimpleQueue[int] = queue.SimpleQueue()

    def pack(self, number: int, contents: object) -> Parcel:
        """The reply to the task with this number."""
        file = io.BytesIO()
        pickler = _Pickler(file)
        pickler.dump(contents)
        sizes = [storage.nbytes() for storage in pickler.large]
        tray, descriptor = self._take_tray(sum(sizes)) if sizes else (0, None)
        start = 0
        for storage, size in zip(pickler.large, sizes, strict=True):
            self._trays[tray][start : start + size] = storage._memory()
            start += size
        message = number, file.getvalue(), sizes, tray, descriptor is not None
        return Parcel(pickle.dumps(message, pickle.HIGHEST_PROTOCOL), descriptor)

    def _take_tray(self, nbytes: int) -> tuple[int, int | None]:
        tray = len(self._trays) if self._free.empty() else self._free.get()
        if len(self._trays.get(tray, b"")) >= nbytes:
            return tray, None
        # Batches that have varied will vary again.
        nbytes += nbytes // 4 if tray in self._trays else 0
        descriptor = anonymous_file(nbytes)
        self._trays[tray] = map_shared(descriptor, nbytes).view()
        return tray, descriptor

    def take_back(self, message: bytes) -> None:
        """Note that the loader has emptied a tray."""
        self._free.put(int(message.removeprefix(TRAY_RETURNED)))

    def send(self, parcel: Parcel) -> None:
        """Wait until the connection has taken the parcel."""
        self._connection.send_bytes(parcel.message)
        if parcel.descriptor is not None:
            socket.send_fds(self._channel, [b"D"], [parcel.descriptor])
            os.close(parcel.descriptor)


class Receiver:
    """The loader's end of the connection to one worker."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._trays: dict[int, memoryview] = {}

    def receive(self) -> Reply:
        """The next reply, in memory of its own. Raises EOFError if the worker has died."""
        number, pickled, sizes, tray, is_new = pickle.loads(self.connection.recv_bytes())
        if is_new:
            self._trays[tray] = self._receive_tray()
        large, start = [], 0
        for size in sizes:
            elements = _C._from_buffer(self._trays[tray][start : start + size])
            large.append(UntypedStorage._of(elements.clone()))
            start += size
        if sizes:
            # If the worker has died since, the next call says so.
            with suppress(ConnectionError):
                self.connection.send_bytes(b"%b%d" % (TRAY_RETURNED, tray))
        return Reply(number, pickled, large)

    def _receive_tray(self) -> memoryview:
        with _socket_of(self.connection) as channel:
            marker, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
        if not marker:
            raise EOFError
        if not descriptors:
            raise RuntimeError("DataLoader: this process has too many open files to take a batch")
        try:
            return map_shared(descriptors[0], os.fstat(descriptors[0]).st_size).view()
        finally:
            os.close(descriptors[0])

    def close(self) -> None:
        """Let go of the connection and the trays."""
        self.connection.close()
        self._trays.clear()
