"""From a kernel's Python function to one that takes numpy arrays and runs machine code."""

import ctypes
import inspect
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np
from llvmlite import binding, ir

from spkclust._kernels.memory import Memory
from spkclust._kernels.values import FLOAT, INT, LANES, Float, Int, builder
from spkclust.arrays import Array

_NUMBERS = {Int: (INT, ctypes.c_int64), Float: (FLOAT, ctypes.c_float)}
_POINTER = (ir.PointerType(), ctypes.c_void_p)
_compiling = threading.Lock()


def _target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(cpu, features, jit=True)


def _compiled(function: Callable[..., None], kinds: list[Any]) -> Any:
    types, c_types = zip(*(_NUMBERS.get(kind, _POINTER) for kind in kinds), strict=True)
    module = ir.Module()
    definition = ir.Function(module, ir.FunctionType(ir.VoidType(), types), "kernel")
    # The entry block is for the variables alone.
    entry, body = definition.append_basic_block(), definition.append_basic_block()
    ir.IRBuilder(entry).branch(body)
    builder.set(ir.IRBuilder(body))
    function(*(kind(argument) for kind, argument in zip(kinds, definition.args, strict=True)))
    builder.get().ret_void()

    machine, parsed = _target_machine(), binding.parse_assembly(str(module))
    parsed.verify()
    # The vectors are already written out, so LLVM's slower passes have nothing to find.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_loop_rotate_pass()
    passes.run(parsed, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    engine = binding.create_mcjit_compiler(parsed, machine)
    engine.finalize_object()
    native: Any = ctypes.CFUNCTYPE(None, *c_types)(engine.get_function_address("kernel"))
    native.engine = engine  # owns the code
    return native


def _address(array: Array, kind: type[Memory]) -> int:
    if array.dtype != kind.dtype or not array.flags.c_contiguous:
        raise TypeError(f"a kernel wants a contiguous array of {kind.dtype}")
    return array.ctypes.data


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compiles the function at its first call. Its annotations say what it takes. Other threads run meanwhile."""
    kinds = [parameter.annotation for parameter in inspect.signature(function).parameters.values()]
    compiled = cache(lambda: _compiled(function, kinds))

    @wraps(function)
    def call(*arguments: Any) -> None:
        with _compiling:
            native = compiled()
        native(*(x if kind in _NUMBERS else _address(x, kind) for kind, x in zip(kinds, arguments, strict=True)))

    return call


def scratch_vectors(count: int) -> Array:
    """Room for `Vectors`, each within one cache line."""
    room = np.empty((count + 1) * LANES, np.float32)
    return room[-room.ctypes.data // room.itemsize % LANES :][: count * LANES]
