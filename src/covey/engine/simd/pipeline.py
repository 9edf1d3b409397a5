"""Numba's steps from Python to LLVM's instructions, as far as kernels need them.

Kernels have no closures, `with` blocks or array expressions, so the steps for those are left out.
An index that is not a constant must not be negative: it does not count from the end. That spares
each access a test, and lets loops step through memory. A loop whose length is not known is not
unrolled, as most are short, and unrolling them would be much of the time that compiling takes.
"""

from functools import cached_property
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import compiler, compiler_machinery, ir, lowering, typed_passes, untyped_passes


class _NoUnrolling(llvm.MDValue):  # type: ignore[misc]
    """LLVM's metadata for a loop, whose first operand must be itself."""

    def __init__(self, module: Any) -> None:
        hint = module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        super().__init__(module, [], str(len(module.metadata)))
        self.operands = self, hint


class _Lower(lowering.Lower):  # type: ignore[misc]
    def lower_inst(self, inst: Any) -> None:
        super().lower_inst(inst)
        if isinstance(inst, ir.Jump | ir.Branch):
            self.builder.block.terminator.set_metadata("llvm.loop", self._no_unrolling)

    @cached_property
    def _no_unrolling(self) -> _NoUnrolling:
        return _NoUnrolling(self.module)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        signature = self._unsigned(signature, index)
        return super().lower_getitem(resty, expr, value, index, signature)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> Any:
        return super().lower_setitem(target, index, value, self._unsigned(signature, index))

    def _unsigned(self, signature: Any, index: Any) -> Any:
        """Numba takes an unsigned index as it is."""
        array, given, *value = signature.args
        parts = given if isinstance(given, types.BaseTuple) else [given]
        if not isinstance(array, types.Array) or self._counts_back(index):
            return signature
        kinds = [types.uint64 if isinstance(part, types.Integer) else part for part in parts]
        kind = types.BaseTuple.from_types(kinds) if parts is given else kinds[0]
        return signature.replace(args=(array, kind, *value))

    def _counts_back(self, index: Any) -> bool:
        for made in self.func_ir._definitions[index.name]:
            if isinstance(made, ir.Expr) and made.op == "build_tuple":
                return any(map(self._counts_back, made.items))
            if isinstance(made, ir.Const) and "-" in repr(made.value):
                return True
        return False


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.BaseNativeLowering):  # type: ignore[misc]
    _name, lowering_class = "covey_lowering", _Lower


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        steps = compiler_machinery.PassManager("kernel")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.IRLegalization,
            typed_passes.AnnotateTypes,
            _Lowering,
            typed_passes.NoPythonBackend,
        ):
            steps.add_pass(step)
        steps.finalize()
        return [steps]
