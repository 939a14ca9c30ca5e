"""torchvision's `roi_align`, without the compiler that it rarely needs, which is as slow to import as torch."""

import sys

__all__ = ["roi_align"]

_before = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
sys.set_lazy_imports_filter(lambda importer, imported, names: imported == "torch._dynamo.utils")
sys.set_lazy_imports("all")
try:
    from torchvision.ops import roi_align
finally:
    sys.set_lazy_imports(_before[0])
    sys.set_lazy_imports_filter(_before[1])
