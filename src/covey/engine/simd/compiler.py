"""How kernels are compiled. `code_cache` keeps their machine code between runs.

Numba treats every function as a program of its own: it optimises it twice and makes machine code
of it, and then does so again in each caller. Here an `inline` function stays in LLVM's
intermediate form until a kernel takes it in, and the code that unpacks a kernel's arguments is not
optimised at all. That shortens a first run. It uses names that are private to Numba, so
pyproject.toml caps Numba at the newest version that is tested.
"""

import functools
import gc
import inspect
from collections.abc import Callable
from typing import Any

import numba
from numba import extending, types
from numba.core import codegen, compiler, registry
from numba.core.typing import templates

from covey.engine.simd.code_cache import CodeCache
from covey.engine.simd.pipeline import Pipeline

# Without Numba's runtime a kernel cannot allocate, and pays for no reference counting.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It runs without the GIL and allocates nothing."""
    dispatcher: Any = numba.njit(nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    if function.__module__.startswith("covey."):  # The cache would miss an edit to other source.
        dispatcher._cache = CodeCache(f"{function.__module__}.{function.__qualname__}")
    return dispatcher


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, into their bodies. It must raise nothing."""
    parameters = inspect.signature(function)

    class Typing(templates.AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            kinds = templates.fold_arguments(
                parameters,
                args,
                keywords,
                normal_handler=lambda _, __, kind: kind,
                default_handler=lambda _, __, value: types.Omitted(value),
                stararg_handler=None,
            )
            return _fragment(function, kinds).signature.replace(pysig=parameters)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_inline(context, builder, function, signature.args, args)

    templates.infer_global(function, types.Function(Typing))
    extending.lower_builtin(function, types.VarArg(types.Any))(emit)
    return function


def call_inline(
    context: Any, builder: Any, function: Callable[..., Any], kinds: Any, args: Any
) -> Any:
    """Emit the body of a Python function that raises nothing, for arguments of these types."""
    fragment = _fragment(function, tuple(kinds))
    context.add_linking_libs([fragment.library])
    call = context.call_internal_no_propagate
    return call(builder, fragment.fndesc, fragment.signature, args)[1]


@functools.cache
def _fragment(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    target, flags = registry.cpu_target, compiler.Flags()
    own = {"nopython": True, "forceinline": True, "no_cpython_wrapper": True}
    target.options.parse_as_flags(flags, _OPTIONS | own)
    flags.no_compile = True
    contexts = target.typing_context, target.target_context
    library = _Fragment(target.target_context.codegen(), function.__qualname__)
    return compiler.compile_extra(*contexts, function, kinds, None, flags, {}, library, Pipeline)


class _Library(codegen.JITCodeLibrary):
    """Code that is optimised once, when all of it has been linked."""

    def add_ir_module(self, ir_module: Any) -> None:
        if ir_module.name == "wrapper":
            for function in ir_module.functions:
                if function.blocks:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(ir_module)

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)


class _Fragment(_Library):
    """Code that is only ever linked into a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(Pipeline):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        # Compiling makes a great many objects, and searching them for cycles costs a twentieth.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if collecting:
                gc.enable()
