"""A GPU simulated on the CPU, which finds what would fail, wait or vary on a real one.

Inside `with SimulatedGpu()`, a tensor that is made on or moved to "cuda" reports that device, but
keeps its values on the CPU. Mixing devices raises, as CUDA does. The operators that would wait for
the device, or whose results would vary between runs, are recorded, in backward passes too.
A CUDA graph records its operators without their effects, and a replay runs those alone.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from landa.training import replay

CUDA = torch.device("cuda", 0)
WAITING = {
    "_local_scalar_dense", "nonzero", "masked_select", "bincount", "equal", "allclose", "_unique2",
    "unique_dim", "unique_consecutive", "_linalg_check_errors", "_linalg_eigh", "_linalg_svd",
}  # fmt: skip
# From the documentation of torch.use_deterministic_algorithms, and CUDA's attention kernels.
VARYING = {
    "nll_loss2d_forward", "_adaptive_avg_pool2d_backward", "adaptive_max_pool2d_backward",
    "upsample_bilinear2d_backward", "upsample_bicubic2d_backward", "reflection_pad2d_backward",
    "grid_sampler_2d_backward", "histc", "put",
    "_scaled_dot_product_flash_attention_for_cpu_backward",
}  # fmt: skip


def is_on_gpu(value):
    return isinstance(value, torch.Tensor) and hasattr(value.untyped_storage(), "is_on_gpu")


def _names_gpu(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


class _Generator(torch.Generator):
    device = None

    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.device = CUDA if _names_gpu(device) else torch.device("cpu")


class _Graph:
    def __init__(self, gpu):
        self.gpu, self.calls, self.undo = gpu, [], ExitStack()

    @contextmanager
    def capture(self, pool, stream, capture_error_mode):
        self.gpu.capturing, self.gpu.waits = self, []
        try:
            yield
        finally:
            self.gpu.capturing = None
            self.undo.close()

    def run(self, func, args, kwargs):
        named = dict(zip((one.name for one in func._schema.arguments), args, strict=False)) | kwargs
        for one in func._schema.arguments:
            # Batch normalisation's schema does not say that it updates its running statistics.
            if (
                one.is_write or one.name.startswith("running_")
            ) and torch.Tag.inplace_view not in func.tags:
                for tensor in _tensors(named.get(one.name)):
                    self.undo.callback(tensor.data.copy_, tensor.data.clone())
        if random := named.get("generator"):
            self.undo.callback(random.set_state, random.get_state())
        result = func(*args, **kwargs)
        if _tensors((args, kwargs, result)) and torch.Tag.inplace_view not in func.tags:
            # Views keep these tensors' shapes, which later operators may change in place.
            views = tree_map_only(torch.Tensor, torch.detach, (args, kwargs, result))
            self.calls.append((func, *views))
        return result

    def reset(self):
        self.calls = None

    def replay(self):
        self.gpu.replays += 1
        with torch._C.DisableTorchFunction(), _disable_current_modes(), torch.no_grad():
            for func, args, kwargs, result in self.calls:
                for old, new in zip(_tensors(result), _tensors(func(*args, **kwargs)), strict=True):
                    if old.untyped_storage() is not new.untyped_storage():
                        old.copy_(new)


def _tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


class SimulatedGpu(ExitStack):
    def __init__(self):
        super().__init__()
        self.is_used, self.is_active = False, False  # ever, and by the current call
        self.waits, self.varying = [], set()
        self.steps = []  # for each step of an optimiser: it, and the waits since the last step
        self.capturing, self.replays = None, 0

    def __enter__(self):
        self.callback(register_optimizer_step_post_hook(self._record_step).remove)
        self.enter_context(patch("torch.Generator", _Generator))
        stream = SimpleNamespace(wait_stream=lambda other: None, synchronize=lambda: None)
        graphs = patch.multiple(
            torch.cuda,
            CUDAGraph=lambda: _Graph(self),
            graph=_Graph.capture,
            graph_pool_handle=object,
            current_stream=lambda device: stream,
            stream=nullcontext,
        )
        self.enter_context(graphs)
        self.enter_context(patch.object(replay, "_own_stream", lambda device: stream))
        self.enter_context(_Operators(self))
        self.enter_context(_Functions(self))
        return self

    def _record_step(self, optimiser, *arguments):
        if self.capturing and self.waits:
            raise RuntimeError(f"operation not permitted when stream is capturing: {self.waits}")
        self.steps.append((optimiser, self.waits))
        self.waits = []

    def waits_in_steps(self):
        """Return what waits in most of an optimiser's steps. L-BFGS's one step is a whole fit."""
        found = set()
        for optimiser in {optimiser for optimiser, _ in self.steps}:
            later = [waits for own, waits in self.steps if own is optimiser][1:]
            if 2 * sum(map(bool, later)) > len(later) > 1:
                found.update(*later)
        return found


class _Functions(TorchFunctionMode):
    """Decides on which device each call runs."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        tensors = _tensors((args, kwargs))
        on_gpu = any(map(is_on_gpu, tensors))
        if name == "__get__" and on_gpu:
            answers = {"device": CUDA, "is_cpu": False, "is_cuda": True}
            return answers[key] if (key := func.__self__.__name__) in answers else func(*args)
        if name in ("to", "cpu", "cuda"):
            return self._move(name, *args, **kwargs)
        if name in ("numpy", "__array__") and on_gpu:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if kwargs.get("device") is not None:
            on_gpu, kwargs["device"] = _names_gpu(kwargs["device"]), "cpu"
        elif on_gpu and name not in ("copy_", "__set__", "_has_compatible_shallow_copy_type"):
            is_indexed = name in ("__getitem__", "__setitem__") and is_on_gpu(args[0])
            indices = tree_leaves(args[1]) if is_indexed else []
            on_cpu = [t for t in tensors if t.dim() and not is_on_gpu(t)]
            if any(all(t is not index for index in indices) for t in on_cpu):
                raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")
            self.gpu.waits += ["an index on the CPU"] * bool(on_cpu)
        if (random := kwargs.get("generator")) and (random.device.type == "cuda") != on_gpu:
            raise RuntimeError(f"Expected a generator on the same device, in {name}")
        if on_gpu and name in ("tolist", "tensor", "new_tensor", "as_tensor"):
            self.gpu.waits.append(name)
        before = len(self.gpu.waits)
        result = self._call(on_gpu, func, *args, **kwargs)
        if name == "one_hot":  # Only the CPU's kernel reads its input's range.
            del self.gpu.waits[before:]
        return result

    def _move(self, name, tensor, *args, **kwargs):
        given = [name, *args, *kwargs.values()]
        given += [CUDA if is_on_gpu(t) else t.device for t in given if isinstance(t, torch.Tensor)]
        places = [v for v in given if isinstance(v, str | torch.device) and v != "to"]
        to_gpu = _names_gpu(places[0]) if places else is_on_gpu(tensor)
        args = ["cpu" if _names_gpu(value) else value for value in args]
        kwargs = {key: "cpu" if _names_gpu(value) else value for key, value in kwargs.items()}
        if to_gpu != is_on_gpu(tensor):
            self.gpu.waits.append("a copy between devices")
            tensor = self._call(to_gpu, tensor.clone)
        return self._call(to_gpu, tensor.to, *args, **kwargs) if name == "to" else tensor

    def _call(self, on_gpu, func, /, *args, **kwargs):
        before, self.gpu.is_active = self.gpu.is_active, on_gpu
        self.gpu.is_used |= on_gpu
        try:
            return func(*args, **kwargs)
        finally:
            self.gpu.is_active = before


class _Operators(TorchDispatchMode):
    """Marks what a call on the GPU creates, and records its operators."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        graph, name = self.gpu.capturing, func.overloadpacket.__name__.rstrip("_")
        result = graph.run(func, args, kwargs or {}) if graph else func(*args, **kwargs or {})
        if not self.gpu.is_active:
            return result
        inputs = _tensors((args, kwargs))
        old = [] if name == "lift_fresh" else [t.untyped_storage() for t in inputs]
        for tensor in _tensors(result):
            if all(tensor.untyped_storage() is not storage for storage in old):
                tensor.untyped_storage().is_on_gpu = True
        is_masked = name == "index" and any(t.dtype == torch.bool for t in inputs[1:])
        if (name in WAITING or is_masked) and is_on_gpu(inputs[0]):
            self.gpu.waits.append(name)
        if _varies(name, args):
            self.gpu.varying.add(name)
        return result


def _varies(name, args):
    if name in ("index_add", "scatter_add"):  # Floats that meet in one place add in any order.
        ordered = args[2].sort(dim=args[1] if name == "scatter_add" else 0)
        repeats = (ordered.values.diff(dim=args[1] if name == "scatter_add" else 0) == 0).any()
        return args[0].is_floating_point() and bool(repeats)
    if name == "bincount":
        return len(args) > 1 and args[1] is not None
    if name == "convolution_backward":
        return not torch.backends.cudnn.deterministic
    return name in VARYING
