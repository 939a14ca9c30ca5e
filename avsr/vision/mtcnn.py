"""facenet-pytorch's MTCNN."""

import sys
from functools import cache
from importlib.resources import files

import torch
from torch import nn

__all__ = ["detect_face", "stages"]

# torchvision would import a compiler that MTCNN never needs, which takes as long as importing torch.
_before = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
sys.set_lazy_imports_filter(lambda importer, imported, names: imported == "torch._dynamo.utils")
sys.set_lazy_imports("all")
try:
    from facenet_pytorch import ONet, PNet, RNet
    from facenet_pytorch.models.utils.detect_face import detect_face
finally:
    sys.set_lazy_imports(_before[0])
    sys.set_lazy_imports_filter(_before[1])


@cache
def stages(layout: torch.memory_format = torch.channels_last) -> list[nn.Module]:
    """All three. Pooling is several times faster with the channels last."""
    return [_stage(network).to(memory_format=layout) for network in (PNet, RNet, ONet)]


def _stage(network: type[nn.Module]) -> nn.Module:
    """facenet-pytorch's own loading fails, since its files are in a format that PyTorch opens only when trusted."""
    stage, file = network(pretrained=False), files("facenet_pytorch") / f"data/{network.__name__.lower()}.pt"
    stage.load_state_dict(torch.load(str(file), weights_only=False))  # they come with the package's code
    return stage.eval()
