"""From a kernel's Python function to one that takes numpy arrays and runs machine code."""

import ctypes
import inspect
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, cast

import numpy as np
from llvmlite import binding, ir

from spkclust._kernels.cache import cached_code
from spkclust._kernels.memory import Memory, Vectors
from spkclust._kernels.values import FLOAT, INT, LANES, Float, Int, builder
from spkclust.arrays import Array

_NUMBERS: dict[type, tuple[Any, Any]] = {Int: (INT, ctypes.c_int64), Float: (FLOAT, ctypes.c_float)}
_POINTER = (ir.PointerType(), ctypes.c_void_p)
_FIRST_BYTE = ctypes.c_char * 0
_compiling = threading.Lock()


def _processor() -> tuple[str, str, str]:
    return binding.get_process_triple(), binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def _traced(function: Callable[..., None], kinds: list[Any]) -> Any:
    """The function as LLVM's instructions."""
    module, types = ir.Module(), [_NUMBERS.get(kind, _POINTER)[0] for kind in kinds]
    definition = ir.Function(module, ir.FunctionType(ir.VoidType(), types), "kernel")
    # The entry block is for the variables alone.
    entry, body = definition.append_basic_block(), definition.append_basic_block()
    ir.IRBuilder(entry).branch(body)
    builder.set(ir.IRBuilder(body))
    function(*(kind(argument) for kind, argument in zip(kinds, definition.args, strict=True)))
    builder.get().ret_void()
    return binding.parse_assembly(str(module))


def _object_code(module: Any, machine: Any) -> bytes:
    module.data_layout = str(machine.target_data)
    module.verify()
    # The vectors are already written out, so LLVM's slower passes have nothing to find.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_loop_rotate_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    return machine.emit_object(module)


def _loaded(function: Callable[..., None], kinds: list[Any]) -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, cpu, features = processor = _processor()
    machine = binding.Target.from_triple(triple).create_target_machine(cpu, features, jit=True)
    code = cached_code(function, " ".join(processor), lambda: _object_code(_traced(function, kinds), machine))
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(None, *(_NUMBERS.get(kind, _POINTER)[1] for kind in kinds))
    native: Any = signature(engine.get_function_address("kernel"))
    native.engine = engine  # owns the code
    return native


def _address(array: Array, kind: type[Memory]) -> int:
    if array.dtype != kind.dtype or not array.flags.c_contiguous:
        raise TypeError(f"a kernel wants a contiguous array of {kind.dtype}")
    # The first way takes a quarter of the time, which counts where a kernel's work is a short segment.
    return ctypes.addressof(_FIRST_BYTE.from_buffer(cast(Any, array))) if array.flags.writeable else array.ctypes.data


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compiles the function at its first call. Its annotations say what it takes. Other threads run meanwhile."""
    kinds = [parameter.annotation for parameter in inspect.signature(function).parameters.values()]
    compiled = cache(lambda: _loaded(function, kinds))

    @wraps(function)
    def call(*arguments: Any) -> None:
        with _compiling:
            native = compiled()
        native(*[x if kind in _NUMBERS else _address(x, kind) for kind, x in zip(kinds, arguments, strict=True)])

    return call


def scratch_vectors(count: int) -> Array:
    """Room for `Vectors`, each within one cache line."""
    room = np.empty((count + 1) * LANES, np.float32)
    return room[-_address(room, Vectors) // room.itemsize % LANES :][: count * LANES]
