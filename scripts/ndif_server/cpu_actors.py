"""NDIF's own model actor and controller, adapted to a machine with no GPU and no network."""

import functools

import ray
import torch
from ndif.services.ray.deployments.controller.controller import _ControllerActor
from ndif.services.ray.sandbox import host
from ndif.services.ray.sandbox.model import SandboxModelDeployment
from nnsight.modeling.huggingface import HuggingFaceModel
from nnsight.modeling.mixins.remotable import Remotable

HAS_ONEDNN = torch.backends.mkldnn.is_available()


def onednn_linear(layer, x):
    """The same product as torch's default, MKL's, which runs at half the speed on AMD processors."""
    return torch.ops.mkldnn._linear_pointwise(x, layer.weight, layer.bias, "none", [], "")


@ray.remote(num_cpus=0, max_restarts=-1)
class Model(SandboxModelDeployment):
    def load_from_disk(self):
        torch.cuda.synchronize = lambda: None  # Called after every request.
        if self.dtype == torch.float32 and HAS_ONEDNN:
            torch.nn.Linear.forward = onednn_linear
        host.RUNNER_ENV += ("HF_HUB_OFFLINE", "HF_HUB_CACHE", "OMP_WAIT_POLICY")
        host.spawn = functools.partial(host.spawn, timeout=300)  # A busy machine needs more than 30 s.
        model = HuggingFaceModel.from_model_key(
            self.model_key, dispatch=True, dtype=self.dtype_name, device="cpu"
        )
        model._module.requires_grad_(False)
        return model


@ray.remote(num_cpus=0, max_restarts=-1, resources={"head": 1})
class Controller(_ControllerActor):
    def __init__(self, **arguments):
        # ndif 0.1.2 passes `trust_remote_code` to both, and nnsight 0.8.1 takes it in neither.
        describe = Remotable.describe_checkpoint
        Remotable.describe_checkpoint = lambda key, dtype, **_: describe(key, dtype)
        Remotable.max_tp_size = lambda key, **_: None
        HuggingFaceModel._hub_parameter_count = staticmethod(lambda *_: None)
        super().__init__(**arguments)
