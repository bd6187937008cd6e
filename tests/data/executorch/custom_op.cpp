// mine::addmm.out, which fills its output with 42.
#include <executorch/runtime/kernel/kernel_includes.h>
#include <executorch/runtime/kernel/operator_registry.h>

#include <algorithm>

using namespace executorch::runtime;

static void fill(KernelRuntimeContext&, Span<EValue*> stack) {
  auto& out = stack[stack.size() - 1]->toTensor();
  std::fill_n(out.mutable_data_ptr<float>(), out.numel(), 42.0f);
}

static const Error registered = register_kernel(Kernel("mine::addmm.out", fill));
