"""Backbones of each family, as tiny models with random weights."""

import numpy as np
import pytest
from helpers import stripes
from numpy.testing import assert_allclose

from acdl.features import Backbone, _base

pytestmark = pytest.mark.slow

torch = pytest.importorskip("torch")
tf = pytest.importorskip("transformers")

IMAGES = [stripes(kind, 0, 32) for kind in range(3)]
LAYERS = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = LAYERS | {"intermediate_size": 8}
VISION = TEXT | {"image_size": 32, "patch_size": 8}
TOWERS = {"text_config": TEXT, "vision_config": VISION}
SWIN = {"image_size": 32, "embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 4}
STAGES = {"hidden_sizes": [8] * 4, "depths": [1] * 4}


def token(network, pixels):
    return network(pixels).last_hidden_state[:, 0]


def pooler(network, pixels):
    return getattr(network, "vision_model", network)(pixels).pooler_output.flatten(1)


def mean(network, pixels):
    return network(pixels).last_hidden_state.mean((2, 3))


def unmasked(network, pixels):
    network.config.mask_ratio = 0.0
    return token(network, pixels)


FAMILIES = {
    "vit": (VISION, token),
    "vit_mae": (VISION, unmasked),
    "swin": (SWIN, pooler),
    "siglip": (TOWERS, pooler),
    "siglip_vision_model": (VISION, pooler),
    "clip": (TOWERS, pooler),
    "resnet": (STAGES, pooler),
    "segformer": (STAGES | {"num_attention_heads": [1] * 4}, mean),
}


def saved(folder, family, settings, dtype=torch.float32):
    """The network as its files hold it, and the images as it takes them."""
    network = tf.AutoModel.from_config(tf.AutoConfig.for_model(family, **settings))
    network.to(dtype).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}'
    )
    pixels = torch.tensor(np.array(IMAGES)[:, None].repeat(3, axis=1) / 127.5 - 1).float()
    return network.float().eval(), pixels


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_its_pooled_output(family, tmp_path):
    settings, expected = FAMILIES[family]
    network, pixels = saved(tmp_path, family, settings, torch.bfloat16)
    rows = Backbone(tmp_path, device="cpu").transform(IMAGES)
    assert_allclose(rows, expected(network, pixels).detach(), atol=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_embeddings_of_the_cpu(tmp_path):
    saved(tmp_path, "resnet", {"hidden_sizes": [256] * 4, "depths": [1] * 4})
    on_cpu, on_gpu = (Backbone(tmp_path, device=name).transform(IMAGES) for name in ("cpu", None))
    assert np.linalg.norm(on_gpu - on_cpu) < 1e-5 * np.linalg.norm(on_cpu)


@pytest.mark.parametrize("device", ["gpu", "cuda:99"])
def test_a_device_that_is_not_there_is_named(device, tmp_path):
    saved(tmp_path, "vit", VISION)
    with pytest.raises(ValueError, match=f"on the device {device}"):
        Backbone(tmp_path, device=device).transform(IMAGES)


def test_a_model_of_text_is_refused(tmp_path):
    saved(tmp_path, "bert", TEXT)
    with pytest.raises(ValueError, match="takes no images"):
        Backbone(tmp_path).transform(IMAGES)


def test_the_cache_follows_the_weights_and_the_code(tmp_path, monkeypatch):
    backbone = Backbone(tmp_path / "model", cache_dir=tmp_path / "cache")
    for n_versions in (1, 2):
        saved(tmp_path / "model", "vit", VISION)
        assert_allclose(backbone.transform(IMAGES), backbone.transform(IMAGES))
        assert len(list(tmp_path.glob("cache/*"))) == n_versions
    monkeypatch.setattr(_base, "hash_code", lambda module: "edited")
    assert len(backbone.get_feature_names_out()) == 8
    assert len(list(tmp_path.glob("cache/*"))) == 3
