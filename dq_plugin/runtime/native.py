"""Give DuckDB a Python function through its C API, which hands over its own vectors.

That costs half as much as an Arrow UDF, and holds the GIL far less. But the Python client offers no
connection to that API. Only an extension gets one, so this is an extension that is part of the process.
DuckDB loads it into each database that is opened later.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from ctypes import (
    CFUNCTYPE,
    POINTER,
    PYFUNCTYPE,
    byref,
    c_bool,
    c_char,
    c_char_p,
    c_int,
    c_int64,
    c_uint32,
    c_uint64,
    c_void_p,
)
from functools import cache
from itertools import repeat
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import _cffi_backend
import _duckdb

if TYPE_CHECKING:
    from dq_plugin.runtime.batches import Batch

_BIGINT, _DOUBLE, _VARCHAR, _ANY = 5, 11, 17, 34

_SIGNATURES: dict[str, Any] = {
    "register_static_extension": (c_int, c_void_p),
    "connect": (c_int, c_void_p, c_void_p),
    "disconnect": (None, c_void_p),
    "create_logical_type": (c_void_p, c_int),
    "create_list_type": (c_void_p, c_void_p),
    "destroy_logical_type": (None, c_void_p),
    "get_type_id": (c_int, c_void_p),
    "create_scalar_function": (c_void_p,),
    "destroy_scalar_function": (None, c_void_p),
    "register_scalar_function": (c_int, c_void_p, c_void_p),
    "scalar_function_add_parameter": (None, c_void_p, c_void_p),
    "scalar_function_set_error": (None, c_void_p, c_char_p),
    "scalar_function_set_function": (None, c_void_p, c_void_p),
    "scalar_function_set_name": (None, c_void_p, c_char_p),
    "scalar_function_set_return_type": (None, c_void_p, c_void_p),
    "scalar_function_set_special_handling": (None, c_void_p),
    "scalar_function_set_varargs": (None, c_void_p, c_void_p),
    "scalar_function_set_volatile": (None, c_void_p),
    "data_chunk_get_column_count": (c_uint64, c_void_p),
    "data_chunk_get_size": (c_uint64, c_void_p),
    "data_chunk_get_vector": (c_void_p, c_void_p, c_uint64),
    "vector_get_column_type": (c_void_p, c_void_p),
    "vector_get_data": (c_void_p, c_void_p),
    "vector_get_validity": (c_void_p, c_void_p),
    "struct_type_child_count": (c_uint64, c_void_p),
    "struct_vector_get_child": (c_void_p, c_void_p, c_uint64),
    "list_vector_get_child": (c_void_p, c_void_p),
    "list_vector_reserve": (c_int, c_void_p, c_uint64),
    "list_vector_set_size": (c_int, c_void_p, c_uint64),
}
"""The result and arguments of each function in duckdb.h that is used."""


class _Descriptor(ctypes.Structure):
    """Layout 1 in duckdb_static_extension.h."""

    _fields_ = (
        ("layout", c_uint32),
        *((name, c_void_p) for name in ("set_error", "internal")),
        *((name, c_char_p) for name in ("name", "version", "api_version")),
        *((name, c_void_p) for name in ("entry_cpp", "entry_c", "entry_c_v2")),
    )


class _Access(ctypes.Structure):
    _fields_ = (("set_error", c_void_p), ("get_database", CFUNCTYPE(POINTER(c_void_p), c_void_p)))


class Extension:
    """Functions from a BIGINT, a struct of VARCHARs and some DOUBLEs to a DOUBLE[].

    Args:
        score: From the BIGINT and the rest, to a matrix of doubles with a row for each row.
        names: Each function's name, and whether it is volatile.

    Raises:
        AttributeError: If this build of DuckDB does not export its C API.
    """

    def __init__(self, score: Callable[[int, Batch], Any], names: Mapping[str, bool]) -> None:
        self._score, self._names = score, names
        self._name = min(names).lstrip("_").encode()
        # These calls are too short to be worth releasing the GIL.
        library, self._api = ctypes.PyDLL(_duckdb.__file__), SimpleNamespace()
        for name, (result, *arguments) in _SIGNATURES.items():
            setattr(self._api, name, PYFUNCTYPE(result, *arguments)((f"duckdb_{name}", library)))
        # Ctrl-C can strike before a callback's first line. ctypes would ignore it, and leave no result.
        ffi = _cffi_backend.FFI()
        self._callback = ffi.callback("void(uintptr_t, uintptr_t, uintptr_t)", self._run, onerror=self._fail)
        self._address = int(ffi.cast("uintptr_t", self._callback))
        self._entry = CFUNCTYPE(c_bool, c_void_p, POINTER(_Access))(self._load)
        self._describer = CFUNCTYPE(c_int, POINTER(_Descriptor))(self._describe)
        # DuckDB has no way to forget these callbacks, so they must never be freed.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        self._api.register_static_extension(self._describer)

    def _describe(self, descriptor: Any) -> int:
        own = descriptor.contents
        own.layout, own.name, own.version, own.api_version = 1, self._name, b"", b"v1.2.0"
        own.entry_c = ctypes.cast(self._entry, c_void_p)
        return 0

    def _load(self, info: int, access: Any) -> bool:
        api, connection = self._api, c_void_p()
        api.connect(access.contents.get_database(info)[0], byref(connection))
        key, other, number = types = [*map(api.create_logical_type, (_BIGINT, _ANY, _DOUBLE))]
        types.append(api.create_list_type(number))
        for name, is_volatile in self._names.items():
            function = api.create_scalar_function()
            api.scalar_function_set_name(function, name.encode())
            api.scalar_function_add_parameter(function, key)
            api.scalar_function_add_parameter(function, other)
            api.scalar_function_set_varargs(function, number)
            api.scalar_function_set_special_handling(function)
            api.scalar_function_set_return_type(function, types[-1])
            api.scalar_function_set_function(function, self._address)
            if is_volatile:
                api.scalar_function_set_volatile(function)
            api.register_scalar_function(connection, function)
            api.destroy_scalar_function(byref(c_void_p(function)))
        for each in types:
            api.destroy_logical_type(byref(c_void_p(each)))
        api.disconnect(byref(connection))
        return True

    def _run(self, info: int, chunk: int, output: int) -> None:
        # On first use, so that connecting does not load numpy.
        import numpy as np

        from dq_plugin.runtime.batches import Batch

        api = self._api
        rows, count = api.data_chunk_get_size(chunk), api.data_chunk_get_column_count(chunk)
        key, row, *numbers = map(api.data_chunk_get_vector, repeat(chunk), range(count))
        vectors = numbers + self._texts(row)
        addresses = [(api.vector_get_data(x), api.vector_get_validity(x) or 0) for x in vectors]
        columns = np.array(addresses, np.uint64).reshape(-1, 2)
        batch = Batch(rows, columns[: len(numbers)], columns[len(numbers) :])
        results = self._score(c_int64.from_address(api.vector_get_data(key)).value, batch)
        if api.list_vector_reserve(output, results.size) or api.list_vector_set_size(output, results.size):
            raise MemoryError
        _write(api.vector_get_data(api.list_vector_get_child(output)), results)
        _write(api.vector_get_data(output), _entries(results.shape[1])[:rows])

    def _texts(self, row: int) -> list[int]:
        """A struct's fields. Any query can call the function, and only a text may be taken for an address."""
        api = self._api
        count = self._ask_type(api.struct_type_child_count, row)
        fields = [api.struct_vector_get_child(row, i) for i in range(count)]
        if any(self._ask_type(api.get_type_id, each) != _VARCHAR for each in fields):
            raise TypeError("A model's texts must be VARCHAR.")
        return fields

    def _ask_type(self, question: Callable[[c_void_p], int], vector: int) -> int:
        own = c_void_p(self._api.vector_get_column_type(vector))
        answer = question(own)
        self._api.destroy_logical_type(byref(own))
        return answer

    def _fail(self, kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        message = f"{kind.__name__}: {error}".encode(errors="replace")
        self._api.scalar_function_set_error(traceback.tb_frame.f_locals["info"], message)


def _write(address: int, array: Any) -> None:
    (c_char * array.nbytes).from_address(address).raw = array


@cache
def _entries(width: int) -> Any:
    """The start and length of each row's list."""
    import numpy as np

    starts = width * np.arange(_duckdb.__standard_vector_size__)
    return np.column_stack([starts, np.full_like(starts, width)])
