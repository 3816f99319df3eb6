"""Embeddings from a pretrained vision model."""

import functools
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image
from sklearn.utils import Tags

from acdl._checks import check_counts
from acdl._files import hash_path
from acdl._numerics.threads import slices, thread_map
from acdl._progress import progress
from acdl._types import Array
from acdl.features._base import ImageCache, ImageTransformer, check_images
from acdl.features._images import Images, open_image

_MAX_SIDE = 1024
_MAX_ASPECT = 8


class Backbone(ImageTransformer):
    """The pooled output of a pretrained Hugging Face vision model. Nothing is fitted.

    It needs the `backbone` extra, and reads only safetensors weights.

    Parameters
    ----------
    model : a name on the Hugging Face hub, or a folder.
    batch_size : images per forward pass.
    device : a PyTorch device; by default a GPU where there is one.
    cache_dir : a folder in which to keep each image's embedding.
    verbose : show progress.
    """

    def __init__(
        self,
        model: str = "facebook/dinov2-small",
        *,
        batch_size: int = 16,
        device: str | None = None,
        cache_dir: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.batch_size = batch_size
        self.device = device
        self.cache_dir = cache_dir
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: Images, y: object = None) -> Self:
        check_images(X)
        return self

    def transform(self, X: Images) -> Array:
        """Return one embedding per image, as float32 rows."""
        images = check_images(X)
        check_counts(batch_size=self.batch_size)
        model = str(self.model)
        identity = hash_path(Path(model)) if Path(model).is_dir() else model
        cache = ImageCache(self.cache_dir, "backbone", identity)
        found = {i: row for i, image in enumerate(images) if (row := cache.get(image)) is not None}
        missing = [i for i in range(len(images)) if i not in found]
        for batch in progress(slices(len(missing), self.batch_size), "embedding", self.verbose):
            embed = _load_network(model, identity, self.device, self.verbose)
            pictures = thread_map(
                lambda i: _central_part(open_image(images[i], "RGB", _MAX_SIDE)), missing[batch]
            )
            for i, row in zip(missing[batch], embed(pictures), strict=True):
                found[i] = cache.put(images[i], row)
        return np.stack([found[i] for i in range(len(images))])


def _central_part(picture: Image.Image) -> Image.Image:
    """Crop a thin strip, which the model's processor would enlarge without bound."""
    width, height = (min(side, _MAX_ASPECT * min(picture.size)) for side in picture.size)
    left, top = (picture.width - width) // 2, (picture.height - height) // 2
    return picture.crop((left, top, left + width, top + height))


@functools.lru_cache(maxsize=1)
def _load_network(
    model: str, identity: str, device: str | None, verbose: bool
) -> Callable[[list[Image.Image]], Array]:
    """`identity` is unused but keys the cache, so that a changed folder is loaded again."""
    if not all(importlib.util.find_spec(name) for name in ("torch", "transformers")):
        raise ImportError(
            "Backbone needs PyTorch and transformers. In a checkout of acdl, run "
            "pip install '.[backbone]'; anywhere else, run pip install torch transformers."
        )
    import torch
    import transformers
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    if not verbose:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
    target = device or torch.accelerator.current_accelerator(check_available=True) or "cpu"
    processor = AutoImageProcessor.from_pretrained(model, trust_remote_code=False)
    network = transformers.AutoModel.from_pretrained(
        model, use_safetensors=True, trust_remote_code=False
    )
    network = network.to(target).eval()

    def embed(pictures: list[Image.Image]) -> Array:
        pixels = processor(images=pictures, return_tensors="pt")["pixel_values"]
        with torch.inference_mode():
            output = network(pixel_values=pixels.to(target))
        hidden = output.last_hidden_state
        # A transformer's class token: its pooler, unlike a convolutional one, may be untrained.
        pooled = hidden[:, 0] if hidden.ndim == 3 else output.pooler_output.flatten(1)
        return pooled.float().cpu().numpy().copy()

    return embed
