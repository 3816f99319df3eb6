"""Embeddings from a pretrained vision model."""

import functools
import importlib.util
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.utils import Tags

from acdl._numerics.threads import slices, thread_map
from acdl._utils.checks import check_counts
from acdl._utils.errors import UsageError, checking_input
from acdl._utils.files import hash_path
from acdl._utils.messages import listed
from acdl._utils.progress import progress
from acdl._utils.stored import Stored
from acdl._utils.types import Array
from acdl.features._base import ImageCache, ImageTransformer
from acdl.features._images import Images, open_image

_MAX_SIDE = 1024
_MAX_ASPECT = 8


class Backbone(ImageTransformer):
    """The pooled output of a pretrained Hugging Face vision model. Nothing is fitted.

    It needs the `backbone` extra, and reads only safetensors weights. ViT and its kin give their
    class token, other models their pooled output, and a model with neither its mean over
    positions. Of a model of images and text, such as CLIP, the image tower is used.

    Parameters
    ----------
    model : str, default="facebook/dinov2-small"
        A name on the Hugging Face hub, or a folder.
    batch_size : int, default=16
        Images per forward pass.
    device : str, default=None
        A PyTorch device; by default a GPU where there is one.
    cache_dir : str, default=None
        A folder in which to keep each image's embedding, by the model's revision.
    verbose : bool, default=False
        Show progress.

    Examples
    --------
    The call below is not run as a test, since it needs the extra and downloads DINOv2.

    >>> from acdl.features import Backbone
    >>> Backbone().fit_transform(["cat.jpg", "dog.jpg"]).shape  # doctest: +SKIP
    (2, 384)
    """

    # None in an older model, whose classifier was trained on the first token.
    _stored = {"_pools": Stored("", predicts=False, since=2)}
    _pools: bool | None = True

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
        self._training_images(X)
        return self

    def revision(self) -> str:
        """Return the weights' revision: a hash of their folder, or their commit on the hub."""
        _require_extra()
        folder = Path(self.model)
        return hash_path(folder) if folder.is_dir() else _hub_revision(str(self.model))

    def transform(self, X: Images) -> Array:
        """Return one embedding per image, as float32 rows."""
        images = self._images(X)
        check_counts(batch_size=self.batch_size)
        revision = self.revision()
        pools = bool(self._pools)
        cache = ImageCache(self.cache_dir, __name__, revision, pools)
        rows = {i: row for i, image in enumerate(images) if (row := cache.get(image)) is not None}
        missing = [i for i in range(len(images)) if i not in rows]
        for batch in progress(slices(len(missing), self.batch_size), "embedding", self.verbose):
            embed = _load_network(str(self.model), revision, pools, self.device, self.verbose)
            decoded = thread_map(
                lambda i: _central_part(open_image(images[i], "RGB", _MAX_SIDE)), missing[batch]
            )
            for i, row in zip(missing[batch], embed(decoded), strict=True):
                rows[i] = cache.put(images[i], row)
        return np.stack([rows[i] for i in range(len(images))])


def _central_part(image: Image.Image) -> Image.Image:
    """Crop a thin strip, which the model's processor would enlarge without bound."""
    width, height = (min(side, _MAX_ASPECT * min(image.size)) for side in image.size)
    left = (image.width - width) // 2
    top = (image.height - height) // 2
    return image.crop((left, top, left + width, top + height))


def _require_extra() -> None:
    if not all(importlib.util.find_spec(name) for name in ("torch", "transformers")):
        raise ImportError(
            "Backbone needs PyTorch and transformers. In a checkout of acdl, run "
            "pip install '.[backbone]'; anywhere else, run pip install torch transformers."
        )


@functools.cache
def _hub_revision(model: str) -> str:
    """Return the model's current commit, or if offline the one that was last downloaded."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, "config.json")).parent.name
    except (OSError, ValueError) as error:
        raise UsageError(f"{model} is no folder, and the hub did not give it: {error}") from error


@functools.lru_cache(maxsize=1)
def _load_network(
    model: str, revision: str, pools: bool, device: str | None, verbose: bool
) -> Callable[[list[Image.Image]], Array]:
    import torch
    import transformers
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    if not verbose:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
    target = device or torch.accelerator.current_accelerator(check_available=True) or "cpu"
    source = {"trust_remote_code": False, "revision": None if Path(model).is_dir() else revision}
    with checking_input():
        processor = AutoImageProcessor.from_pretrained(model, **source)
        full_model, loading = transformers.AutoModel.from_pretrained(
            model, use_safetensors=True, output_loading_info=True, **source
        )
    try:
        network = getattr(full_model, "vision_model", full_model).to(target).float().eval()
    except (AssertionError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise UsageError(f"PyTorch cannot run {model} on the device {target}: {reason}") from error
    if "pixel_values" not in inspect.signature(network.forward).parameters:
        raise UsageError(f"{model} is a {type(full_model).__name__}, which takes no images.")
    if untrained := sorted(key for key in loading["missing_keys"] if not _is_optional_weight(key)):
        raise UsageError(f"{model} lacks the weights {listed(untrained, 3)}, so they are random.")
    if hasattr(network.config, "mask_ratio"):  # a masked autoencoder hides patches at random
        network.config.mask_ratio = 0.0
    has_class_token = any(name.endswith("cls_token") for name, _ in network.named_parameters())
    pools_by_mean = getattr(network.config, "use_mean_pooling", False)
    takes_token = not pools or (has_class_token and not pools_by_mean)
    has_pooler = not any("pooler" in key for key in loading["missing_keys"])

    def embed(decoded: list[Image.Image]) -> Array:
        pixels = processor(images=decoded, return_tensors="pt")["pixel_values"]
        try:
            # By default a GPU's convolutions keep three digits, and vary with the batch's size.
            with torch.inference_mode(), torch.backends.cudnn.flags(True, allow_tf32=False):
                output = network(pixel_values=pixels.to(target))
            pooled = _pooled(output, takes_token, has_pooler)
        except (AttributeError, TypeError, ValueError) as error:
            raise UsageError(f"{model} gives no embedding of a single image: {error}") from error
        return pooled.cpu().numpy().copy()

    return embed


def _is_optional_weight(key: str) -> bool:
    return any(part in key for part in ("pooler", "mask_token", "num_batches_tracked"))


def _pooled(output: Any, takes_token: bool, has_pooler: bool) -> Any:
    hidden = output.last_hidden_state
    if takes_token and hidden.ndim == 3:
        return hidden[:, 0]
    if has_pooler and getattr(output, "pooler_output", None) is not None:
        return output.pooler_output.flatten(1)
    return hidden.mean(1) if hidden.ndim == 3 else hidden.flatten(2).mean(2)
