"""A short way through Numba, for drivers: plain loops over arrays that allocate nothing.

Numba's usual way optimises every function and makes machine code for it, and then does both again
inside each caller. Here that happens once, for the whole driver. The passes for features that
drivers do not use are left out: closures, comprehensions, array expressions and ``with``. So is the
one that lets a name change its type.

All that the package knows of Numba's compiler is here and in ``indexing``, and none of it changes
how other code is compiled.
"""

# Numba's type stubs leave out much of its compiler.
# mypy: disable-error-code="arg-type, attr-defined, call-arg, override"

import copy
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path

from llvmlite import binding as llvm
from numba import types
from numba.core import compiler, serialize, typed_passes, untyped_passes
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.cpu import CPUContext
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys
from numba.core.typing import Context, Signature

from sdemodels.kernels import files, machine
from sdemodels.kernels.indexing import ShortIndexing
from sdemodels.kernels.translation import FAST_MATH

_OPTIONS = {"nopython": True, "error_model": "numpy", "fastmath": set(FAST_MATH), "_nrt": False}


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "sdemodels_lowering"
    lowering_class = ShortIndexing


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    typed_passes.NopythonTypeInference,
    _Lowering,
    typed_passes.NoPythonBackend,
)


def compile_entry(function: Callable, signature: Signature, path: Path) -> CPUDispatcher:
    """A function for Python to call, from the file ``path`` or else compiled and saved there."""
    options = _OPTIONS | {"nogil": True, "no_cfunc_wrapper": True}
    dispatcher = CPUDispatcher(function, {}, options, _DriverCompiler)
    dispatcher._cache = _CheckedCache(path)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def compile_callback(function: Callable, signature: Signature, path: Path) -> CFunc:
    """Like ``compile_entry``, for a C function."""
    callback = CFunc(
        function, (signature.args, signature.return_type), {}, _OPTIONS, _DriverCompiler
    )
    callback._cache = _CheckedCache(path)
    callback.compile()
    return callback


def allow_conversion(given: types.Type, declared: types.Type) -> bool:
    """Whether an argument converts. If it does, Numba is told.

    Numba converts a plain argument, such as a writable array to a read-only one, but by itself it
    would not convert the fields of a named tuple.
    """
    context = cpu_target.typing_context
    if not isinstance(given, types.BaseNamedTuple):
        return context.can_convert(given, declared) is not None
    if given.instance_class is not getattr(declared, "instance_class", None):
        return False
    if not all(map(allow_conversion, given.types, declared.types)):
        return False
    if given != declared:
        context.tm.set_safe_convert(given, declared)
    return True


class Internal(CPUDispatcher):
    """A function that is compiled only as a part of its callers."""

    def __init__(self, function: Callable, **options: object) -> None:
        unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        super().__init__(function, {}, _OPTIONS | unwrapped | options, _InternalCompiler)

    def __call__(self, *arguments: object) -> None:
        raise TypeError(f"Only compiled code can call {self.__name__}.")

    def get_call_template(self, args: tuple, kws: dict) -> tuple:
        """Numba would compile the function again for each constant integer that it is given."""
        args = tuple(types.unliteral(a) if isinstance(a, types.Number) else a for a in args)
        return super().get_call_template(args, kws)

    def add_overload(self, result: compiler.CompileResult) -> None:
        """Callers find the code by its entry point. There is none, so its description stands in."""
        self.overloads[result.signature.args] = result._replace(entry_point=result.fndesc)
        self.targetctx.insert_user_function(result.fndesc, result.fndesc, [result.library])


class _DriverLibrary(JITCodeLibrary):
    """The code of a driver and of all that it calls, which is optimised in one go."""

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = str(self.codegen.target_data)

    def _optimize_final_module(self) -> None:
        # Once the functions that were linked in are private, LLVM drops their unused arguments.
        # They are renamed, or other Numba code with a function of that name would call this one.
        for function in self.get_defined_functions():
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
                function.name = f"sdemodels.private.{function.name}"
        machine.optimise(self._final_module)


class _InternalLibrary(_DriverLibrary):
    """The code of an internal function, which is only kept for its callers to link."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _DriverCompiler(compiler.CompilerBase):
    library_class = _DriverLibrary

    def define_pipelines(self) -> list[PassManager]:
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.typingctx = state.targetctx.typing_context = _remembering_context()
        manager = PassManager("driver")
        for step in _PASSES:
            manager.add_pass(step)
        manager.finalize()
        return [manager]


class _InternalCompiler(_DriverCompiler):
    library_class = _InternalLibrary

    def define_pipelines(self) -> list[PassManager]:
        self.state.flags.no_compile = True
        return super().define_pipelines()


class _Operator(types.Function):
    """An operator that remembers its result's type for each kind of operands.

    Numba tries dozens of candidates for every ``a[i]`` or ``a + b``, three times or more.
    """

    def __init__(self, original: types.Function) -> None:
        super().__init__(original.templates)
        self.signatures: dict[tuple, Signature | None] = {}

    def get_call_type(self, context: Context, args: tuple, kws: dict) -> Signature | None:
        key = tuple(args)
        if key not in self.signatures:
            self.signatures[key] = super().get_call_type(cpu_target.typing_context, args, kws)
        return self.signatures[key]


@cache
def _remembering_context() -> Context:
    """A view of Numba's typing context in which the operators remember."""
    usual = cpu_target.typing_context
    remembering = cache(_Operator)

    def resolve_value_type(value: object) -> types.Type:
        kind = usual.resolve_value_type(value)
        return remembering(kind) if _is_operator(value) else kind

    def resolve_function_type(function: object, args: tuple, kws: dict) -> Signature | None:
        if _is_operator(function):
            function = resolve_value_type(function)
        if isinstance(function, _Operator):
            return function.get_call_type(usual, args, kws)
        return usual.resolve_function_type(function, args, kws)

    context = copy.copy(usual)
    context.resolve_value_type = resolve_value_type
    context.resolve_function_type = resolve_function_type
    return context


def _is_operator(value: object) -> bool:
    return getattr(value, "__module__", None) == "_operator"


class _CheckedCache:
    """Takes the place of Numba's cache, which would run a damaged file."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def load_overload(
        self, signature: Signature, context: CPUContext
    ) -> compiler.CompileResult | None:
        content = files.read_checked(self.path)
        if content is None:
            return None
        rtsys.initialize(context)  # The rest of what Numba can load is needed only to compile.
        return compiler.CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Signature, result: compiler.CompileResult) -> None:
        if not result.library.has_dynamic_globals:  # Those are addresses in this process.
            files.write_checked(self.path, serialize.dumps(result._reduce()))
