"""Threads for numba kernels.

Numba's OpenMP layer binds to the runtime that torch has loaded, so kernels and torch ops share one pool.
"""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils

from zoo.ops._numba.compiling import compiled
from zoo.ops._numba.vectors import intrinsic

_FRAME_WORDS = 1024
_ENTRY = ir.FunctionType(cgutils.int32_t, [cgutils.voidptr_t, cgutils.intp_t])


def threaded(function: Any) -> Callable[..., Any]:
    """Compile a function with a ``numba.prange`` loop to run on as many threads as torch uses.

    On one thread, or when called with ``alone=True``, no pool is touched. That is quicker for a small job, and keeps
    kernels safe in the forked workers of a data loader.
    """
    serial, parallel = compiled()(function), compiled(parallel=True)(function)

    def run(*args: Any, alone: bool = False) -> Any:
        threads = 1 if alone else thread_count()
        if threads == 1:
            return serial(*args)
        _start_pool()
        numba.set_num_threads(threads)
        return parallel(*args)

    return run


def in_parallel(function: Any) -> Callable[..., None]:
    """Turn a compiled ``function(run, *arguments)`` into ``launch(runs, *arguments)``, which calls it for each run.

    Numba would compile the body of a parallel loop three more times. Here one loop serves every kernel, and calls it
    by its address, with the arguments in a frame.
    """
    pack = FunctionType(_pack.__code__, globals() | {"_entry_to": _entry_for(function)})
    pack.__qualname__ = f"{function.__module__}.{function.__name__}"
    pack = compiled(_nrt=False)(pack)

    def launch(runs: int, *arguments: Any) -> None:
        frame = np.empty(_FRAME_WORDS, np.int64)
        if _call_all(pack(frame, arguments), frame, runs, alone=runs == 1):
            raise MemoryError(f"{function.__module__} could not allocate its scratch space")

    return launch


def _pack(frame: np.ndarray, arguments: tuple) -> int:
    return _entry_to(frame, arguments)  # type: ignore[name-defined]  # noqa: F821 (each copy gets its own)


def _entry_for(function: Any) -> Any:
    @intrinsic
    def entry_to(typing: Any, frame: Any, arguments: Any) -> Any:
        called = typing.resolve_function_type(numba.typeof(function), (types.intp, *arguments), {})

        def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
            body, packed = function.overloads[called.args], args[1].type.as_pointer()
            assert context.get_abi_sizeof(args[1].type) <= 8 * _FRAME_WORDS
            builder.store(args[1], builder.bitcast(context.make_array(frame)(context, builder, args[0]).data, packed))
            entry = ir.Function(builder.module, _ENTRY, builder.module.get_unique_name("entry"))
            entry.linkage, inside = "internal", ir.IRBuilder(entry.append_basic_block())
            given = cgutils.unpack_tuple(inside, inside.load(inside.bitcast(entry.args[0], packed)))
            context.add_linking_libs([body.library])
            status, _ = context.call_internal_no_propagate(inside, body.fndesc, called, [entry.args[1], *given])
            inside.ret(inside.zext(status.is_error, cgutils.int32_t))
            return builder.ptrtoint(entry, cgutils.intp_t)

        return types.intp(frame, arguments), emit

    return entry_to


@intrinsic
def _call(typing: Any, entry: Any, frame: Any, run: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        words = builder.bitcast(context.make_array(frame)(context, builder, args[1]).data, cgutils.voidptr_t)
        return builder.call(builder.inttoptr(args[0], _ENTRY.as_pointer()), [words, args[2]])

    return types.int32(entry, frame, types.intp), emit


@threaded
def _call_all(entry: int, frame: np.ndarray, runs: int) -> int:
    failed = 0
    for run in numba.prange(runs):
        failed += _call(entry, frame, np.int64(run))
    return failed


def thread_count() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def even_cuts(cumulative_work: np.ndarray) -> np.ndarray:
    """Cut items into one run for each thread, of about equal work. ``cumulative_work`` starts at 0."""
    items = len(cumulative_work) - 1
    runs = min(thread_count(), items)
    if runs <= 1:
        return np.array([0, items])
    return np.append(cumulative_work.searchsorted(np.arange(runs) * (cumulative_work[-1] / runs)), items)


@cache
def _start_pool() -> None:
    threads = torch.get_num_threads()
    numba.get_num_threads()
    torch.set_num_threads(threads)  # starting numba's pool resets the count that both share
